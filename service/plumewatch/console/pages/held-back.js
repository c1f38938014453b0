// Candidates that raised no alert, for a person to check.

import { address, get } from "../lib/api.js";
import { capital, moment } from "../lib/format.js";
import { useEvery, useLoad } from "../lib/hooks.js";
import { useLive } from "../lib/live.js";
import { Badge, Empty, Field, html, Note, Outcome } from "../lib/ui.js";
import { addressFilters, cameraOptions, HistoryHeading, usePages } from "../parts/history-tabs.js";

const [PATH, PAGE, RELOAD_S] = ["history/held-back", 24, 10];
const REASONS = { verifier: "Rejected by the verifier", look_alike: "A learnt look-alike" };

const Candidate = ({ item, hasCamera }) => html`
  <li class="crop">
    <img src=${address(`held-back/${item.id}/crop.jpg`)} alt="What was taken for ${item.label}" loading="lazy" />
    <div>
      <h2>${hasCamera ? html`<a href="#/cameras/${item.camera_id}">${item.camera_name}</a>` : item.camera_name}</h2>
      <p class="dim">${moment(item.time)}</p>
      <div class="row tight">
        <${Badge} icon=${item.label}>${capital(item.label)}?<//>
        <${Badge} tone=${item.reason === "verifier" ? "plain" : "info"}>${REASONS[item.reason]}<//>
      </div>
      <p class="dim">Detector ${item.score.toFixed(2)}, with the verifier ${item.probability.toFixed(2)}</p>
    </div>
  </li>`;

function List({ query }) {
  const [{ cameras }, { cursor, buttons }] = [useLive(), usePages()];
  const page = useLoad(() => get("held-back", { ...query, cursor, limit: PAGE }), [cursor, useEvery(RELOAD_S)]);
  const { items, next } = page.data ?? {};
  const ids = new Set(cameras.map(({ id }) => id));
  return html`
    <${Outcome} of=${page} />
    ${items?.length === 0 && html`<${Empty} icon="eye" title="Nothing has been held back lately" />`}
    ${items?.length > 0 && html`
      <ul class="crops">
        ${items.map((item) => html`<${Candidate} key=${item.id} item=${item} hasCamera=${ids.has(item.camera_id)} />`)}
      </ul>`}
    ${buttons(next)}`;
}

export function HeldBack({ parameters }) {
  const { cameras, stats } = useLive();
  const { values, bind } = addressFilters(PATH, parameters, ["camera_id"]);
  return html`
    <${HistoryHeading} tab=${PATH} cameraId=${values.camera_id} />
    ${!stats.verifier && html`
      <${Note} tone="info" icon="eye">No verifier is in use, so nothing is being held back now.<//>`}
    <div class="card">
      <p class="dim">
        The detector would have raised an alarm for each of these. They are kept for a week at most.
        Each is judged again while it lasts, and alarms if it keeps growing.
      </p>
      <div class="row ends"><${Field} label="Camera" options=${cameraOptions(cameras)} ...${bind("camera_id")} /></div>
    </div>
    <${List} key=${`${parameters}`} query=${values} />`;
}
