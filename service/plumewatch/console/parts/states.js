// The states of cameras and alerts, said the same way everywhere.

import { capital, mayStillBurn, mutedText, sentence, VERDICTS, when, words } from "../lib/format.js";
import { live } from "../lib/live.js";
import { Badge, html, Note } from "../lib/ui.js";

/** An alert's rank: the lower, the more pressing. */
export const urgency = (alert) => (alert.muted ? 3 : alert.drill ? 2 : alert.state === "open" ? 0 : 1);

export const alertsOf = (camera) =>
  [...live.alerts.values()]
    .filter((alert) => alert.camera_id === camera.id)
    .sort((a, b) => urgency(a) - urgency(b));

export const alertTone = (alert) => ["alarm", "burning", "drill", "plain"][urgency(alert)];

export const CameraState = ({ camera }) =>
  live.lostSince
    ? html`<${Badge} icon="lost">Unknown<//>`
    : {
        online: html`<${Badge} tone="ok" icon="ok">Online<//>`,
        connecting: html`<${Badge} icon="waiting">Connecting<//>`,
        paused: html`<${Badge} icon="paused">Paused<//>`,
        fault: html`<${Badge} tone="fault" icon="fault">${words(camera.faults[0]?.reason ?? "fault")}<//>`,
      }[camera.state];

export const Muted = ({ camera }) =>
  camera.muted && html`<${Badge} tone="info" icon="muted">${mutedText(camera)}<//>`;

export const Faults = ({ camera }) =>
  camera.faults.map(({ reason, message, fix, since }) => html`
    <${Note}>
      <strong>${words(reason)} since ${when(since)}</strong>
      <p>${sentence(message)} ${fix}</p>
    <//>`);

export const AlertKind = ({ alert }) => html`
  <span class="row tight">
    ${alert.drill && html`<${Badge} tone="drill" icon="drill">Drill<//>`}
    <${Badge} tone=${alert.label === "fire" ? "burning" : "plain"} icon=${alert.label}>
      ${capital(alert.label)}
    <//>
    ${alert.muted && html`<${Badge} tone="info" icon="muted">Muted<//>`}
  </span>`;

export const AlertState = ({ alert }) =>
  alert.state === "resolved"
    ? mayStillBurn(alert)
      ? html`<${Badge} tone="fault" icon="fault">${words(alert.resolution)}<//>`
      : html`<${Badge} icon="ok">Resolved<//>`
    : alert.state === "open"
      ? html`<${Badge} tone=${alertTone(alert)} icon="bell">Open<//>`
      : html`<${Badge} tone="fault" icon="eye">Acknowledged<//>`;

export const verdictText = (alert) => VERDICTS[alert.verdict] ?? "None";
