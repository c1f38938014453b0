// Drawing zones on a camera's picture, with a pointer or with the keyboard.

import { useRef, useState } from "../vendor/hooks.js";
import { get, send } from "../lib/api.js";
import { count } from "../lib/format.js";
import { useAction, useLoad } from "../lib/hooks.js";
import { readCameras } from "../lib/live.js";
import { Card, html, Icon, Note, Outcome } from "../lib/ui.js";
import { Picture, Zones } from "../parts/picture.js";

const KINDS = { exclude: "Ignored", include: "Watched" };
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SQUARE = [[0.35, 0.35], [0.65, 0.35], [0.65, 0.65], [0.35, 0.65]];
// Nobody can click the very edge, so a point this near to it lands on it.
const EDGE = 0.015;

const inside = (share, edge = 0) =>
  share < edge ? 0 : share > 1 - edge ? 1 : Math.round(share * 1000) / 1000;
const place = ([x, y]) => ({ left: `${100 * x}%`, top: `${100 * y}%` });
const zonesOf = (camera) =>
  Object.keys(KINDS).flatMap((kind) => camera[kind].map((points) => ({ kind, points })));
const polygons = (zones) =>
  Object.fromEntries(
    Object.keys(KINDS).map((kind) => [kind, zones.filter((z) => z.kind === kind).map((z) => z.points)]),
  );

function Corner({ name, point, locate, onMove, onClick }) {
  const nudge = (event) => {
    const step = STEPS[event.key];
    if (!step) return;
    event.preventDefault();
    onMove(point.map((share, axis) => inside(share + step[axis] * (event.shiftKey ? 0.1 : 0.01))));
  };
  return html`
    <button
      class="corner"
      aria-label=${name}
      style=${place(point)}
      onKeyDown=${nudge}
      onClick=${(event) => (event.stopPropagation(), onClick?.())}
      onPointerDown=${(event) => event.target.setPointerCapture(event.pointerId)}
      onPointerMove=${(event) => event.target.hasPointerCapture(event.pointerId) && onMove(locate(event))}
    />`;
}

export function ZoneEditor({ camera }) {
  // Null while it shows what is stored.
  const [edited, setZones] = useState(null);
  // While it is set, clicks add corners to the last zone.
  const [drawing, setDrawing] = useState(false);
  const [surface, action] = [useRef(), useAction()];
  const zones = edited ?? zonesOf(camera);
  const suggested = useLoad(() => get(`cameras/${camera.id}/suggested-zones`), [camera.exclude.length]);
  const locate = ({ clientX, clientY }) => {
    const { left, top, width, height } = surface.current.getBoundingClientRect();
    return [inside((clientX - left) / width, EDGE), inside((clientY - top) / height, EDGE)];
  };
  const reshape = (n, points) => setZones(zones.with(n, { ...zones[n], points }));
  const begin = (kind) => () => (setZones([...zones, { kind, points: [] }]), setDrawing(true));
  const corners = zones.at(-1)?.points ?? [];
  const finish = () => corners.length >= 3 && setDrawing(false);
  const discard = () => (setZones(null), setDrawing(false));
  const save = action.on(async () => {
    await send("PATCH", `cameras/${camera.id}`, polygons(zones));
    await readCameras();
    discard();
    return "The zones are saved.";
  });
  const note =
    "Ignore a chimney or a lamp; fire that spreads out of an ignored zone still alarms. " +
    "With a watched zone, nothing outside it does.";
  return html`
    <${Card} title="Zones" note=${note}>
      <div class="columns">
        <${Picture} camera=${camera} large>
          <div
            ref=${surface}
            class="surface ${drawing ? "drawing" : ""}"
            onClick=${(event) => drawing && reshape(zones.length - 1, [...corners, locate(event)])}
          >
            <${Zones} ...${polygons(zones)} />
            ${zones.map(({ points }, n) => [
              points.length > 2 && html`
                <span class="number" style=${place([0, 1].map((axis) =>
                  points.reduce((sum, point) => sum + point[axis], 0) / points.length))}>${n + 1}</span>`,
              points.map((point, corner) => html`
                <${Corner}
                  name="Zone ${n + 1}, corner ${corner + 1}"
                  point=${point}
                  locate=${locate}
                  onMove=${(to) => reshape(n, points.with(corner, to))}
                  onClick=${drawing && n === zones.length - 1 && corner === 0 ? finish : null}
                />`),
            ])}
          </div>
        <//>
        <div class="stack">
          ${drawing
            ? html`
              <${Note} tone="info" icon="add">Click each corner on the picture.<//>
              <div class="row">
                ${corners.length
                  ? html`<button key="go" disabled=${corners.length < 3} onClick=${finish}>Finish the zone</button>`
                  : html`<button key="go" onClick=${() => (reshape(zones.length - 1, SQUARE), setDrawing(false))}>Start from a square</button>`}
              </div>`
            : html`
              <div class="row">
                <button onClick=${begin("exclude")}><${Icon} name="add" />Ignore a zone</button>
                <button onClick=${begin("include")}><${Icon} name="add" />Watch only a zone</button>
              </div>`}
          ${zones.length
            ? html`
              <ul class="zone-list">
                ${zones.map(({ kind }, n) => html`
                  <li>
                    <span class="key ${kind}">${n + 1}. ${KINDS[kind]}</span>
                    ${!drawing && html`
                      <button aria-label="Remove zone ${n + 1}" onClick=${() => setZones(zones.toSpliced(n, 1))}>Remove</button>`}
                  </li>`)}
              </ul>
              <p class="dim">Drag a corner, or move it with the arrow keys.</p>`
            : html`<p class="dim">The whole picture is watched.</p>`}
          ${!edited && suggested.data?.items.map(({ polygon, alert_ids }) => html`
            <${Note} tone="info" icon="history">
              <p>${count(alert_ids.length, "alert")} in one place were false or harmless.</p>
              <button onClick=${() => setZones([...zones, { kind: "exclude", points: polygon }])}>Draw a zone there</button>
            <//>`)}
          ${edited && html`
            <div class="row">
              <button class="main" disabled=${drawing && corners.length < 3} onClick=${save}>Save the zones</button>
              <button onClick=${discard}>Discard</button>
            </div>`}
          ${(!edited || action.error) && html`<${Outcome} of=${action} />`}
        </div>
      </div>
    <//>`;
}
