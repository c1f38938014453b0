// A camera's picture with its zones and boxes. One that is not live is greyed, and says its age.

import { useRef } from "../vendor/hooks.js";
import { span, words } from "../lib/format.js";
import { useLive } from "../lib/live.js";
import { useLook } from "../lib/pictures.js";
import { html, Icon } from "../lib/ui.js";
import { alertsOf } from "./states.js";

// Three missed looks on a site, and two on a lookout.
const OLD_AFTER_S = { site: 8, lookout: 150 };
const percent = (share) => `${100 * share}%`;

export const Zones = ({ include, exclude }) => html`
  <svg class="zones" viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
    ${Object.entries({ include, exclude }).map(([kind, polygons]) =>
      polygons.map((points) => html`<polygon class=${kind} points=${points.join(" ")} />`))}
  </svg>`;

// What has raised no alert is drawn faintly, and with a question mark.
function Box({ label, score, box: [x1, y1, x2, y2], doubtful }) {
  const [left, top, width, height] = [x1, y1, x2 - x1, y2 - y1].map(percent);
  return html`
    <div class="box ${label} ${y1 < 0.1 ? "high" : ""} ${doubtful ? "doubtful" : ""}" style=${{ left, top, width, height }}>
      <span>${label}${doubtful && "?"} ${score.toFixed(2)}</span>
    </div>`;
}

/** A tile; or if `large`, as big as fits. `children` lie on the picture in place of its zones. */
export function Picture({ camera, large = false, watch = false, urgent = false, children }) {
  const { lostSince } = useLive();
  const element = useRef();
  const look = useLook(element, camera.id, {
    width: large ? 1280 : 640,
    watch,
    pauseMs: watch ? 200 : urgent ? 500 : 1500,
    wanted: !camera.paused && !lostSince,
  });
  const ageS = look && Math.max(0, Date.now() - look.takenAt) / 1000;
  const frozen = camera.faults.some(({ reason }) => reason === "frozen");
  const old = look && (lostSince || camera.paused || frozen || ageS > OLD_AFTER_S[camera.preset]);
  const ratio = look?.ratio ?? 16 / 9;
  const doubtful = alertsOf(camera).every((alert) => alert.drill);
  const [fault] = camera.faults;
  const [icon, absent] = lostSince
    ? ["lost", "No connection"]
    : camera.paused
      ? ["paused", "Paused"]
      : fault
        ? ["fault", words(fault.reason)]
        : ["waiting", camera.state === "online" ? "Loading" : "Connecting"];
  return html`
    <div ref=${element} class="picture ${large ? "large" : ""} ${old ? "old" : ""}">
      <div class="frame" style=${{ "--ratio": ratio }}>
        ${look && html`<img src=${look.src} alt=${large ? `The view of ${camera.name}` : ""} />`}
        ${look && !old && look.detections.map((found) => Box({ ...found, doubtful }))}
        ${children ?? (look && html`<${Zones} ...${camera} />`)}
      </div>
      ${!look && html`<div class="veil"><${Icon} name=${icon} /><strong>${absent}</strong></div>`}
      ${old && html`
        <div class="veil">
          <${Icon} name="history" /><strong>Not live</strong>
          <span>${frozen ? "Frozen" : `${span(ageS)} old`}</span>
        </div>`}
      ${look && !old && camera.preset === "lookout" && html`<span class="age">${span(ageS)} old</span>`}
    </div>`;
}
