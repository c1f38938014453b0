// All of one camera's settings.

import { send } from "../lib/api.js";
import { useAction, useForm } from "../lib/hooks.js";
import { readCameras } from "../lib/live.js";
import { Card, Checks, Field, Heading, html, Outcome } from "../lib/ui.js";
import { Drill, Snooze } from "../pages/camera.js";
import { CameraState, Faults, Muted } from "../parts/states.js";
import { Connection } from "./connection.js";
import { Schedule } from "./schedule.js";
import { ZoneEditor } from "./zones.js";

const SENSITIVITIES = {
  low: "Low: fewer false alarms",
  normal: "Normal",
  high: "High: fainter fires, and more false alarms",
};
const PRESETS = { site: "A site's camera, with live video", lookout: "A lookout, with a picture a minute" };

function Detection({ camera }) {
  const { preset, sensitivity, labels } = camera;
  const form = useForm({ preset, sensitivity, labels, percent: Number((100 * camera.min_size).toPrecision(12)) });
  const action = useAction();
  const save = action.on(async () => {
    const { percent, ...fields } = form.values;
    if (!fields.labels.length) throw new Error("Choose smoke, fire or both");
    await send("PATCH", `cameras/${camera.id}`, { ...fields, min_size: Number((percent / 100).toPrecision(12)) });
    await readCameras();
    return "Saved.";
  });
  return html`
    <${Card} title="Detection">
      <form class="stack" onSubmit=${save}>
        <${Field} label="Sensitivity" options=${SENSITIVITIES} ...${form.bind("sensitivity")} />
        <${Checks} legend="Alarm on" options=${{ smoke: "Smoke", fire: "Fire" }} chosen=${form.values.labels}
          onChange=${(labels) => form.set({ labels })} />
        <${Field} label="Smallest size, in % of the picture" type="number" min="0" max="50" step="any"
          ...${form.bind("percent")} />
        <${Field} label="Kind" options=${PRESETS} ...${form.bind("preset")} />
        <div class="row"><button>Save the detection</button></div>
        <${Outcome} of=${action} />
      </form>
    <//>`;
}

export function CameraSettings({ camera }) {
  const action = useAction();
  const path = `cameras/${camera.id}`;
  const pause = action.on(() => send("PATCH", path, { paused: !camera.paused }).then(readCameras));
  const remove = action.on(async () => {
    if (!confirm(`Stop watching ${camera.name}, and delete its settings?`)) return;
    await send("DELETE", path);
    location.hash = "#/setup/cameras";
    await readCameras();
  });
  return html`
    <${Heading} title=${camera.name} back="#/setup/cameras">
      <${CameraState} camera=${camera} /><${Muted} camera=${camera} />
    <//>
    <${Faults} camera=${camera} />
    <${ZoneEditor} camera=${camera} />
    <div class="halves">
      <div class="stack"><${Detection} camera=${camera} /><${Drill} camera=${camera} /></div>
      <div class="stack"><${Schedule} camera=${camera} /><${Snooze} camera=${camera} /></div>
    </div>
    <${Card} title="Connection"><${Connection} camera=${camera} /><//>
    <${Card} title="Stop watching" note="A paused camera sees no fire. A deleted one's alerts stay in the history.">
      <div class="row">
        <button onClick=${pause}>${camera.paused ? "Resume" : "Pause"}</button>
        <button class="danger" onClick=${remove}>Delete the camera</button>
      </div>
      <${Outcome} of=${action} />
    <//>`;
}
