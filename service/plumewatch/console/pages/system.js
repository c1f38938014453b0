// What the service runs on, how it is doing, and what this browser will do in an alarm.

import { blindCameras, isSoundBlocked, notificationState, serviceTroubles, testSound } from "../lib/attention.js";
import { capital, count, gigabytes, sentence, span, when, words } from "../lib/format.js";
import { useAction } from "../lib/hooks.js";
import { changed, signOut, useLive } from "../lib/live.js";
import { Card, Facts, Field, Heading, html, Icon, Note, Outcome, Table } from "../lib/ui.js";
import { AskToNotify } from "../parts/banners.js";

const DEVICES = { auto: "None yet", cpu: "CPU", cuda: "GPU, with CUDA", tensorrt: "GPU, with TensorRT" };
const THEMES = { auto: "As the system's", light: "Light", dark: "Dark" };
const NOTIFICATIONS = {
  granted: "On",
  default: "Not turned on",
  denied: "Blocked by the browser; they need HTTPS or localhost, and your consent",
  unavailable: "This browser has none here",
};
const FAULT_COLUMNS = {
  Camera: ({ camera }) => html`<a href="#/cameras/${camera.id}">${camera.name}</a>`,
  Fault: ({ reason }) => words(reason),
  Since: ({ since }) => when(since),
  Cause: ({ message, fix }) => `${sentence(message)} ${fix ?? ""}`,
};
const NODE_COLUMNS = {
  Node: ({ name }) => name,
  State: ({ state, problem }) => capital([state, problem].filter(Boolean).join(": ")),
  Cameras: ({ cameras }) => String(cameras),
  Cores: ({ cores, cores_used }) => `${cores_used.toFixed(2)} of ${cores}`,
  Labels: ({ labels }) => labels.join(", ") || "None",
};

export function setTheme(theme = localStorage.theme ?? "auto") {
  localStorage.theme = document.documentElement.dataset.theme = theme;
}

const Gauge = ({ label, share, children }) => html`
  <div class="gauge">
    <p><strong>${Math.round(100 * share)}%</strong> <span class="dim">${children}</span></p>
    <progress aria-label=${label} value=${Math.min(share, 1)} max="1" />
  </div>`;

export function System() {
  const { stats, me, lostSince } = useLive();
  const leaving = useAction();
  const troubles = serviceTroubles();
  const faults = blindCameras().flatMap((camera) => camera.faults.map((fault) => ({ ...fault, camera })));
  const total = (name) => stats.cameras.reduce((sum, camera) => sum + camera[name], 0);
  const inMode = (mode) => stats.cameras.filter((c) => c.state === "online" && c.mode === mode).length;
  const { disk_free_bytes: free, disk_total_bytes: size } = stats;
  const chooseTheme = ({ target }) => (setTheme(target.value), changed());
  return html`
    <${Heading} title="System" note=${lostSince && `As it was at ${when(lostSince)}`} />
    ${troubles.map((trouble) => html`<${Note}>${sentence(trouble)}<//>`)}
    ${!troubles.length && !faults.length && !lostSince && html`
      <${Note} tone="ok">Neither the service nor a camera has a fault.<//>`}
    <div class="cards">
      <${Card} title="Detector">
        <${Facts} of=${{
          Device: DEVICES[stats.device],
          Why: sentence(stats.device_reason.replace("auto: ", "")),
          Model: stats.model,
          Verifier: stats.verifier ?? "None",
          Workers: stats.workers > 1 && stats.workers,
          Version: stats.version,
          "Running for": span(stats.uptime_s),
        }} />
      <//>
      <${Card} title="Load">
        <${Gauge} label="Processor" share=${stats.cores_used / stats.cores}>of ${count(stats.cores, "core")}<//>
        <${Facts} of=${{
          Cameras: `${inMode("patrol")} in patrol, ${inMode("watch")} in watch`,
          Analysed: `${total("analysed_fps").toFixed(1)} frames a second`,
          Batch: stats.mean_batch_size && `${stats.mean_batch_size.toFixed(1)} frames in ${Math.round(stats.stage_ms.inference)} ms`,
          "Looks dropped": total("frames_stale"),
        }} />
      <//>
      <${Card} title="Disk">
        <${Gauge} label="Disk" share=${size ? 1 - free / size : 0}>is in use<//>
        <${Facts} of=${{ Free: gigabytes(free), Size: gigabytes(size) }} />
      <//>
      <${Card} title="This browser">
        <${Facts} of=${{
          "Signed in as": `${me.name} (${me.role})`,
          Sound: isSoundBlocked() ? "Blocked until you click" : "On",
          Notifications: NOTIFICATIONS[notificationState()],
        }} />
        <${Field} label="Colours" options=${THEMES} value=${localStorage.theme} onChange=${chooseTheme} />
        <div class="row">
          <button onClick=${testSound}><${Icon} name="sound" />Try the sound</button>
          <${AskToNotify} />
          <button onClick=${leaving.on(signOut)}>Sign out</button>
        </div>
        <${Outcome} of=${leaving} />
      <//>
    </div>
    ${stats.nodes.length > 0 && html`<h2>Nodes</h2><${Table} columns=${NODE_COLUMNS} rows=${stats.nodes} />`}
    ${faults.length > 0 && html`<h2>Cameras with a fault</h2><${Table} columns=${FAULT_COLUMNS} rows=${faults} />`}`;
}
