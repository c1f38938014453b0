import { byName } from "../lib/format.js";
import { useLive } from "../lib/live.js";
import { Empty, html, Icon, Table } from "../lib/ui.js";
import { CameraState, Muted } from "../parts/states.js";
import { SetupHeading } from "./tabs.js";

const COLUMNS = {
  Name: (camera) => html`<a href="#/setup/cameras/${camera.id}">${camera.name}</a>`,
  State: (camera) =>
    html`<span class="row tight"><${CameraState} camera=${camera} /><${Muted} camera=${camera} /></span>`,
  Stream: (camera) => html`<code>${camera.url}</code>`,
  Zones: (camera) => camera.include.length + camera.exclude.length || "None",
};

export function Cameras() {
  const cameras = useLive().cameras.toSorted((a, b) => byName(a.name, b.name));
  return html`
    <${SetupHeading} tab="cameras">
      <a class="button" href="#/setup/import">Import a CSV</a>
      <a class="button main" href="#/setup/cameras/new"><${Icon} name="add" />Add a camera</a>
    <//>
    ${cameras.length
      ? html`<${Table} columns=${COLUMNS} rows=${cameras} />`
      : html`
        <${Empty} icon="camera" title="No camera yet">
          <p>Any camera or recorder with RTSP will do. It must not pan or zoom by itself.</p>
        <//>`}`;
}
