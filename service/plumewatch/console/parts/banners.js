// What must be seen on every page, the most pressing on top.

import {
  alarms,
  allowNotifications,
  blindCameras,
  isSoundBlocked,
  isSounding,
  notificationState,
  serviceTroubles,
  silence,
} from "../lib/attention.js";
import { count, headline, mayStillBurn, sentence, when } from "../lib/format.js";
import { changed, may, useLive } from "../lib/live.js";
import { html, Icon } from "../lib/ui.js";

const SHOWN_ALARMS = 2;

const andMore = ({ length }) => (length > 1 ? ` And ${length - 1} more.` : "");

const Banner = ({ tone, icon, title, detail, children }) => html`
  <div class="banner ${tone}">
    <${Icon} name=${icon} />
    <p><strong>${title}</strong> ${detail && html`<span>${detail}</span>`}</p>
    ${children}
  </div>`;

const Link = ({ to, children }) => html`<a class="button" href=${to}>${children}</a>`;

const Silence = () =>
  isSounding() &&
  !isSoundBlocked() &&
  html`<button onClick=${silence} title="In this browser only"><${Icon} name="muted" /><span>Silence</span></button>`;

/** The urgent banners, which stay in view while the page scrolls. */
export function Urgent({ path }) {
  const { lostSince, thrownOut } = useLive();
  const open = alarms();
  const more = open.length - SHOWN_ALARMS;
  return html`
    <div class="urgent" role="alert">
      ${(lostSince || thrownOut) && html`
        <${Banner}
          tone="lost"
          icon="lost"
          title=${thrownOut ? "You were signed out." : "No connection to Plumewatch."}
          detail=${thrownOut
            ? "Alarms are not shown until you sign in again."
            : `Alarms have not been shown since ${when(lostSince)}. Trying again.`}
        >${!open.length && html`<${Silence} />`}<//>`}
      ${open.slice(0, SHOWN_ALARMS).map((alert, place) => html`
        <${Banner}
          key=${alert.id}
          tone=${alert.drill ? "drill" : "alarm"}
          icon=${alert.drill ? "drill" : alert.label}
          title=${headline(alert)}
          detail="since ${when(alert.opened_at)}"
        >
          ${place === 0 && html`<${Silence} />`}
          ${path !== `alerts/${alert.id}` && html`<a class="button main" href="#/alerts/${alert.id}">Show</a>`}
        <//>`)}
      ${more > 0 && html`<a class="banner alarm more" href="#/">And ${count(more, "more alarm")}</a>`}
    </div>`;
}

export function Notices({ path }) {
  const { alerts, missed, stats, cameras } = useLive();
  const attended = [...alerts.values()]
    .filter((alert) => alert.state === "acknowledged" && !alert.muted)
    .sort((a, b) => a.drill - b.drill || b.opened_at.localeCompare(a.opened_at));
  const [onWall, blind, faults] = [path === "", blindCameras().length, serviceTroubles()];
  // The wall shows its cameras' faults itself.
  if (blind && !onWall) faults.push(`${count(blind, "camera")} with a fault`);
  const see = (alert) => () => changed({ missed: missed.filter((other) => other !== alert) });
  return html`
    <div class="notices" role="status">
      ${attended.slice(0, 1).map((alert) => html`
        <${Banner}
          tone=${alert.drill ? "info" : "burning"}
          icon="eye"
          title=${headline(alert)}
          detail="is acknowledged by ${alert.acknowledged_by}, and not over.${andMore(attended)}"
        ><${Link} to="#/alerts/${alert.id}">Show<//><//>`)}
      ${missed.slice(-1).map((alert) => html`
        <${Banner}
          tone="burning"
          icon="history"
          title=${headline(alert)}
          detail="${mayStillBurn(alert) ? "may still burn: its camera was changed or deleted, and its alert ended" : "ended"} at ${when(alert.resolved_at)} before anybody looked.${andMore(missed)}"
        >
          <a class="button" href="#/alerts/${alert.id}" onClick=${see(alert)}>Show</a>
          ${missed.length > 1 && html`
            <a class="button" href="#/history" onClick=${() => changed({ missed: [] })}>Show all</a>`}
        <//>`)}
      ${faults.length > 0 && path !== "system" && html`
        <${Banner}
          tone="fault"
          icon="fault"
          title=${sentence(faults[0])}
          detail=${andMore(faults)}
        ><${Link} to="#/system">Faults<//><//>`}
      ${isSoundBlocked() && html`
        <${Banner}
          tone="fault"
          icon="muted"
          title="This browser blocks the alarm sound"
          detail="until you click or press a key."
        ><button>Allow sound</button><//>`}
      ${onWall && stats?.look_alikes_offered > 0 && may("admin") && html`
        <${Banner}
          tone="info"
          icon="eye"
          title="Cameras can learn from false alarms:"
          detail="${count(stats.look_alikes_offered, "look-alike")} to decide on."
        ><${Link} to="#/history/look-alikes?state=offered">Review<//><//>`}
      ${onWall && stats?.channels === 0 && cameras?.length > 0 && html`
        <${Banner}
          tone="info"
          icon="bell"
          title="No channel is set up,"
          detail="so an alarm reaches nobody who is not at this console."
        >${may("admin") && html`<${Link} to="#/setup/channels/new">Add a channel<//>`}<//>`}
      ${(path.startsWith("setup") || path === "system") && stats?.heartbeat === false && html`
        <${Banner}
          tone="info"
          icon="bell"
          title="No heartbeat is set up,"
          detail="so nobody is told if this machine stops. Start the service with --heartbeat-url."
        />`}
    </div>`;
}

export const AskToNotify = () =>
  notificationState() === "default" &&
  html`<button class="notify" onClick=${allowNotifications}><${Icon} name="bell" />Turn on notifications</button>`;
