// One alert: its evidence, and what can be done about it.

import { useEffect, useMemo, useState } from "../vendor/hooks.js";
import { address, get, request, send } from "../lib/api.js";
import { ENDINGS, headline, mayStillBurn, moment, VERDICTS, when } from "../lib/format.js";
import { useAction, useEvery, useLoad } from "../lib/hooks.js";
import { may, useLive } from "../lib/live.js";
import { Card, Facts, Heading, html, Icon, Note, Outcome } from "../lib/ui.js";
import { Chart } from "../parts/chart.js";
import { AlertLookAlikes } from "../parts/look-alike.js";
import { Picture } from "../parts/picture.js";
import { AlertKind, AlertState, CameraState, verdictText } from "../parts/states.js";
import { Timeline } from "../parts/timeline.js";

const SETTLE_MS = 1000;

/** `data` is the address once its file is there. It is asked for again while the answer is "not yet". */
function useKept(url) {
  // Converting a clip for the browser can take minutes.
  const options = { headers: { Range: "bytes=0-0" }, patienceMs: 200_000 };
  const kept = useLoad(() => request(url, options).then(() => url), [url]);
  useEffect(() => {
    const timer = kept.error && kept.error.status !== 404 && setTimeout(kept.reload, 2000);
    return () => clearTimeout(timer);
  }, [kept.error]);
  return kept;
}

function Evidence({ alert, version }) {
  const snapshot = address(`alerts/${alert.id}/snapshot.jpg`, { v: version });
  const newest = address(`alerts/${alert.id}/clip.mp4`, { at: "latest", v: version });
  const [picture, video] = [useKept(snapshot), useKept(address(`alerts/${alert.id}/clip.mp4`))];
  // The opening plays while an escalation's clip is being recorded.
  const clip = useKept(newest).data === newest ? newest : video.data;
  const absent = (error, thing) => html`
    <div class="veil">
      <${Icon} name=${error?.status === 404 ? "fault" : "waiting"} />
      <span>${error?.status === 404 ? `The ${thing} was not kept.` : `The ${thing} is on its way.`}</span>
    </div>`;
  return html`
    <figure class="wide">
      <div class="picture media">
        ${picture.data
          ? html`<img src=${snapshot} alt="The snapshot of ${headline(alert)}" />`
          : absent(picture.error, "snapshot")}
        <span class="age">Recorded</span>
      </div>
      <figcaption>When the alert opened, or last grew</figcaption>
    </figure>
    <figure>
      <div class="picture media">
        ${clip
          ? html`<video src=${clip} aria-label="The clip" controls autoplay loop muted playsinline />`
          : absent(video.error, "clip")}
        <span class="age">Recorded</span>
      </div>
      <figcaption>From 10 s before ${clip === newest ? "that" : "it opened"} to 10 s after</figcaption>
    </figure>`;
}

function Actions({ alert, onChange }) {
  const action = useAction();
  // The buttons move when the state changes, and a double click must not land on "False alarm".
  const layout = useMemo(() => ({}), [alert.state, alert.verdict]);
  const [settled, settle] = useState(null);
  useEffect(() => {
    const timer = setTimeout(() => settle(layout), SETTLE_MS);
    return () => clearTimeout(timer);
  }, [layout]);
  const change = (fields) => {
    // Not `disabled`, which would take the keyboard's focus away.
    const waits = settled !== layout && fields.state !== "acknowledged";
    const patch = action.on(() => send("PATCH", `alerts/${alert.id}`, fields).then(onChange));
    return { "aria-disabled": waits, onClick: waits ? null : patch };
  };
  const quiet = Date.parse(alert.dismissed_until) > Date.now();
  const verdict = (name) =>
    alert.verdict === name && alert.state !== "open"
      ? { verdict: null }
      : { verdict: name, ...(name === "real" && alert.state === "open" && { state: "acknowledged" }) };
  return html`
    <${Card}>
      ${alert.state === "open" && html`
        <button class="main big" ...${change({ state: "acknowledged" })}>
          <${Icon} name="eye" />Acknowledge
        </button>
        <p class="dim">This stops the sirens and the reminders. It alarms again if the fire grows.</p>`}
      ${!alert.drill && html`
        <div class="row verdicts" role="group" aria-label="Verdict">
          ${Object.entries(VERDICTS).map(([name, text]) => html`
            <button aria-pressed=${alert.verdict === name} ...${change(verdict(name))}>
              ${alert.verdict === name && html`<${Icon} name="ok" />`}${text}
            </button>`)}
        </div>`}
      ${alert.state !== "resolved" && !alert.drill && html`
        <p class="dim">“False alarm” and “Harmless” end the alert, and keep this thing quiet for a while.</p>`}
      ${quiet && html`
        <${Note} tone="info" icon="muted">
          <p>The same thing in this place stays quiet until ${when(alert.dismissed_until)}.</p>
          <button ...${change({ verdict: null })}>Undo</button>
        <//>`}
      ${alert.state !== "resolved" && html`
        <button ...${change({ state: "resolved" })}>
          ${alert.drill ? "End the drill" : "Resolve: the fire is out"}
        </button>`}
      <${Outcome} of=${action} />
    <//>`;
}

async function download(id) {
  const reply = await request(address(`alerts/${id}/evidence.zip`));
  const [, name] = reply.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const href = URL.createObjectURL(await reply.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function AlertPage({ id }) {
  const { alerts, alertNews, cameras } = useLive();
  const [standing, beat, saving] = [alerts.get(id), useEvery(3), useAction()];
  const stored = useLoad(() => get(`alerts/${id}`), [standing?.updated_at, !standing && alertNews]);
  const scores = useLoad(() => get(`alerts/${id}/scores`), [standing && beat]);
  const alert = standing ?? stored.data;
  if (!alert) return html`<${Heading} title="Alert" back="#/history" /><${Outcome} of=${stored} />`;
  const camera = cameras.find((camera) => camera.id === alert.camera_id);
  const isOver = alert.state === "resolved";
  const remove = saving.on(async () => {
    if (!confirm("Delete this alert, with its pictures and video? That cannot be undone.")) return;
    await send("DELETE", `alerts/${id}`);
    location.hash = "#/history";
  });
  return html`
    <${Heading} title=${headline(alert)} back=${isOver ? "#/history" : "#/"} note=${moment(alert.opened_at)}>
      <${AlertState} alert=${alert} />
    <//>
    ${alert.drill && html`
      <${Note} tone="info" icon="drill">This is a drill. The pictures are of a sample fire, not of this camera.<//>`}
    ${mayStillBurn(alert) && html`
      <${Note}>
        <strong>The fire may still burn.</strong>${" "}
        This alert ended because its camera was ${alert.resolution === "camera_deleted" ? "deleted" : "moved or changed"},
        and not because the fire was seen to go out.
      <//>`}
    <div class="alert-page">
      <div class="evidence">
        <${Evidence} alert=${alert} version=${standing?.call} />
        ${camera && !isOver && html`
          <figure>
            <${Picture} camera=${camera} urgent />
            <figcaption class="row">
              <a href="#/cameras/${camera.id}">The camera now</a><${CameraState} camera=${camera} />
            </figcaption>
          </figure>`}
      </div>
      <div class="stack side">
        ${may("operator")
          ? html`<${Actions} alert=${alert} onChange=${stored.reload} />`
          : !isOver && html`<${Note} tone="info" icon="eye">Only an operator can acknowledge this.<//>`}
        ${alert.verdict === "false" && html`<${AlertLookAlikes} alert=${alert} />`}
        <${Timeline} alert=${alert} />
        <${Card} title="Score over time">
          <${Chart} points=${scores.data?.items ?? []} openedAt=${alert.opened_at} />
        <//>
        <${Card}>
          <${Facts} of=${{
            Seen: html`<${AlertKind} alert=${alert} />`,
            Camera: camera ? html`<a href="#/cameras/${camera.id}">${camera.name}</a>` : alert.camera_name,
            Score: !isOver && alert.score.toFixed(2),
            "Peak score": alert.peak_score.toFixed(2),
            Verified: alert.verified ? "Yes, the verifier agrees" : "No. Treat it as real all the same.",
            Acknowledged: alert.acknowledged_at && `${when(alert.acknowledged_at)}, by ${alert.acknowledged_by}`,
            Resolved: isOver && `${when(alert.resolved_at)}, ${ENDINGS[alert.resolution]}`,
            Verdict: !alert.drill && verdictText(alert),
            "Last changed by": alert.changed_by,
          }} />
          <button onClick=${saving.on(() => download(id))}><${Icon} name="download" />Download the evidence</button>
          ${isOver && may("admin") && html`<button class="danger" onClick=${remove}>Delete the alert</button>`}
          <${Outcome} of=${saving} />
        <//>
      </div>
    </div>`;
}
