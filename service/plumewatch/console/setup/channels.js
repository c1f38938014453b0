import { get, send } from "../lib/api.js";
import { count, sentence, when } from "../lib/format.js";
import { useAction, useEvery, useLoad } from "../lib/hooks.js";
import { useLive } from "../lib/live.js";
import { Badge, Card, Empty, Facts, html, Icon, Outcome } from "../lib/ui.js";
import { SetupHeading } from "./tabs.js";

const KINDS = { apprise: "Message", relay: "Siren", mqtt: "MQTT", webhook: "Webhook" };

const NEWS = {
  opened: "alarm",
  escalated: "escalation",
  reminder: "reminder",
  updated: "update",
  resolved: "end of the alert",
  fault: "fault",
  recovered: "recovery",
  muted: "muting",
  unmuted: "end of the muting",
  scanned: "scan",
  failed: "failed scan",
};

/** An event that the receiver has refused. */
function Refusal({ channel, refusal, onChange }) {
  const action = useAction();
  const { id, event, label, alert_id: alert, camera_name: camera, message, retrying } = refusal;
  const [family, news] = event.split(".");
  const what = [family === "drill" && "drill:", label, NEWS[news] ?? event, camera && `at ${camera}`];
  const title = what.filter(Boolean).join(" ").replace(/^./, (first) => first.toUpperCase());
  const again = action.on(async () => {
    const result = await send("POST", `channels/${channel}/parked/${id}/send`).finally(onChange);
    if (!result.ok) throw new Error(result.message);
  });
  return html`
    <div class="stack" role="group" aria-label="Refused: ${title}">
      <${Facts} of=${{
        Refused: alert ? html`<a href="#/alerts/${alert}">${title}</a>` : title,
        When: when(refusal.event_time ?? refusal.time),
        Why: `${sentence(message)}${retrying ? " It is still being tried." : ""}`,
      }} />
      ${id && html`<div class="row"><button aria-busy=${action.busy} onClick=${again}>Send it again</button></div>`}
      <${Outcome} of=${action} />
    </div>`;
}

/** A relay that is no longer in use, but may have been left on. */
function Retired({ channel, onChange }) {
  const action = useAction();
  const giveUp = action.on(
    () => confirm("Stop trying? Make sure first that the siren is off.") && send("DELETE", `channels/${channel.id}`).then(onChange),
  );
  return html`
    <${Card} title=${channel.name} note="Former siren at ${channel.target}">
      <${Facts} of=${{
        State: html`<${Badge} tone="fault" icon="fault">May still sound<//>`,
        Cause: `It cannot be switched off: ${channel.cause}.`,
      }} />
      <div class="row"><button class="danger" onClick=${giveUp}>Stop trying</button></div>
      <${Outcome} of=${action} />
    <//>`;
}

function Channel({ channel, onChange }) {
  const action = useAction();
  const { id, name, kind, cameras, pending, parked, cause, last_result: last } = channel;
  const covered = useLive().cameras.filter((camera) => cameras?.includes(camera.id)).length;
  const test = action.on(async () => {
    if (kind === "relay" && !confirm("This sounds the siren for a second.")) return;
    const result = await send("POST", `channels/${id}/test`).finally(onChange);
    if (!result.ok) throw new Error(result.message);
    return "The test was delivered.";
  });
  const remove = action.on(
    () => confirm(`Delete ${name}? It gets no more alarms.`) && send("DELETE", `channels/${id}`).then(onChange),
  );
  const state = cause
    ? html`<${Badge} tone="fault" icon="fault">Failing<//>`
    : !last
      ? html`<${Badge} icon="waiting">Not tried yet<//>`
      : last.ok
        ? html`<${Badge} tone="ok" icon="ok">Worked at ${when(last.time)}<//>`
        : html`<${Badge} tone="fault" icon="fault">Failed at ${when(last.time)}<//>`;
  return html`
    <${Card} title=${name} note="${KINDS[kind]} to ${channel.target}">
      <${Facts} of=${{
        State: state,
        Cause: cause ? sentence(cause) : last && !last.ok && sentence(last.message),
        Cameras: cameras ? covered || html`<${Badge} tone="fault" icon="fault">All were deleted<//>` : "All",
        Waiting: pending > 0 && count(pending, "event"),
      }} />
      <div class="row">
        <button aria-busy=${action.busy} onClick=${test}>Send a test</button>
        <a class="button" href="#/setup/channels/${id}">Change</a>
        <button class="danger" onClick=${remove}>Delete</button>
      </div>
      <${Outcome} of=${action} />
      ${parked.toReversed().map((refusal) => html`
        <${Refusal} key=${refusal.id ?? refusal.time} channel=${id} refusal=${refusal} onChange=${onChange} />`)}
    <//>`;
}

export function Channels() {
  const loaded = useLoad(() => get("channels"), [useEvery(3)]);
  const channels = loaded.data?.items;
  return html`
    <${SetupHeading} tab="channels">
      <a class="button main" href="#/setup/channels/new"><${Icon} name="add" />Add a channel</a>
    <//>
    <${Outcome} of=${loaded} />
    ${channels?.length === 0 && html`
      <${Empty} icon="bell" title="No channel yet">
        <p>An alarm reaches nobody who is not at this console. Add mail, a phone, a siren or Home Assistant.</p>
      <//>`}
    <div class="cards">
      ${channels?.map((channel) => html`<${channel.retired ? Retired : Channel} key=${channel.id} channel=${channel} onChange=${loaded.reload} />`)}
    </div>`;
}
