// One camera, large and at several pictures a second.

import { useRef } from "../vendor/hooks.js";
import { send } from "../lib/api.js";
import { capital, headline, span, when } from "../lib/format.js";
import { useAction, useForm } from "../lib/hooks.js";
import { may, readCameras, useLive } from "../lib/live.js";
import { Card, Check, Facts, Field, Heading, html, Icon, Note, Outcome } from "../lib/ui.js";
import { Picture } from "../parts/picture.js";
import { alertsOf, alertTone, CameraState, Faults, Muted } from "../parts/states.js";

const SNOOZES = { 900: "15 minutes", 3600: "1 hour", 28800: "8 hours", 86400: "1 day", 604800: "1 week" };
const MOVED = ["turned_away", "out_of_focus", "covered", "partly_covered", "placeholder", "frozen"];

export function Snooze({ camera }) {
  const [form, action] = [useForm({ seconds: "3600" }), useAction()];
  const snooze = (seconds) =>
    action.on(() => send("PATCH", `cameras/${camera.id}`, { snooze_s: seconds }).then(readCameras));
  return html`
    <${Card} title="Snooze" note="It still records its alerts, but calls nobody.">
      ${camera.muted === "snooze"
        ? html`<div class="row"><${Muted} camera=${camera} /><button onClick=${snooze(0)}>End the snooze</button></div>`
        : html`
          <form class="row ends" onSubmit=${snooze(Number(form.values.seconds))}>
            <${Field} label="For" options=${SNOOZES} ...${form.bind("seconds")} />
            <button><${Icon} name="muted" />Snooze</button>
          </form>`}
      <${Outcome} of=${action} />
    <//>`;
}

export function Drill({ camera }) {
  const { stats } = useLive();
  const [form, action] = [useForm({ sirens: false }), useAction()];
  const running = stats.drills.find((drill) => drill.camera_id === camera.id);
  const last = useRef();
  last.current = running ?? last.current;
  const start = action.on(() => send("POST", `cameras/${camera.id}/drill`, form.values));
  const note = "A sample fire goes through the detector to every channel, marked as a drill.";
  return html`
    <${Card} title="Drill" note="${note} The camera stays watched.">
      ${running
        ? html`
          <${Note} tone="info" icon="drill">
            ${running.alert_id ? "The drill has raised its alarm." : "The sample fire is playing."}
            ${" "}It ends in ${span(running.left_s)}, or when its alert is resolved.
          <//>`
        : html`
          ${last.current && !last.current.alert_id && html`
            <${Note}>The drill raised no alarm. Look for faults on the System page, and try again.<//>`}
          <${Check} label="Also trip sirens and smoke sensors" ...${form.tick("sirens")} />
          <div class="row"><button onClick=${start}><${Icon} name="drill" />Start a drill</button></div>`}
      <${Outcome} of=${action} />
    <//>`;
}

export function CameraPage({ camera }) {
  const { stats, lostSince } = useLive();
  const action = useAction();
  const rates = !lostSince && stats.cameras.find(({ id }) => id === camera.id);
  const accept = action.on(() => send("POST", `cameras/${camera.id}/accept-view`).then(readCameras));
  return html`
    <${Heading} title=${camera.name} back="#/">
      <a class="button" href="#/history?camera_id=${camera.id}"><${Icon} name="history" />History</a>
      ${may("admin") && html`
        <a class="button" href="#/setup/cameras/${camera.id}"><${Icon} name="setup" />Settings and zones</a>`}
    <//>
    <div class="columns">
      <div class="stack">
        ${alertsOf(camera).map((alert) => html`
          <${Note} tone=${alertTone(alert) === "plain" || alert.drill ? "info" : "burning"} icon=${alert.label}>
            <a href="#/alerts/${alert.id}">${headline(alert)} since ${when(alert.opened_at)}</a>
          <//>`)}
        <${Faults} camera=${camera} />
        ${may("operator") && camera.faults.some(({ reason }) => MOVED.includes(reason)) && html`
          <div class="row"><button onClick=${accept}>This view is right: accept it</button></div>`}
        <${Outcome} of=${action} />
        <${Picture} camera=${camera} large watch />
      </div>
      <div class="stack">
        <${Card}>
          <${Facts} of=${{
            State: html`<span class="row tight"><${CameraState} camera=${camera} /><${Muted} camera=${camera} /></span>`,
            Stream: rates && `${rates.stream_fps.toFixed(1)} fps`,
            Analysed: rates && `${rates.analysed_fps.toFixed(1)} fps, in ${rates.mode}`,
            Node: camera.node,
            Decoder: rates?.decoder,
            "Looks for": capital(camera.labels.join(" and ")),
            Sensitivity: capital(camera.sensitivity),
            Zones: `${camera.include.length} watched, ${camera.exclude.length} ignored`,
          }} />
        <//>
        ${may("operator") && html`<${Snooze} camera=${camera} />`}
        ${may("admin") && html`<${Drill} camera=${camera} />`}
      </div>
    </div>`;
}
