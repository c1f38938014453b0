// What false alerts have offered their cameras to learn, and what those have learnt.

import { get } from "../lib/api.js";
import { useLoad } from "../lib/hooks.js";
import { may, useLive } from "../lib/live.js";
import { Empty, Field, html, Outcome } from "../lib/ui.js";
import { addressFilters, cameraOptions, HistoryHeading, usePages } from "../parts/history-tabs.js";
import { LookAlike, useLookAlikeNews, WHAT_LEARNING_DOES } from "../parts/look-alike.js";

const [PATH, PAGE] = ["history/look-alikes", 24];
const STATES = { "": "Offered or learnt", offered: "Offered", learnt: "Learnt" };

function List({ query }) {
  const [{ cameras }, { cursor, buttons }] = [useLive(), usePages()];
  const page = useLoad(() => get("look-alikes", { ...query, cursor, limit: PAGE }), [cursor, useLookAlikeNews()]);
  const { items, next } = page.data ?? {};
  const nameOf = (id) => cameras.find((camera) => camera.id === id)?.name;
  return html`
    <${Outcome} of=${page} />
    ${items?.length === 0 && html`
      <${Empty} icon="eye" title=${Object.keys(query).length ? "No look-alike matches" : "There is no look-alike"}>
        <p>When an alert is judged a false alarm, what it showed is offered here.</p>
      <//>`}
    ${items?.length > 0 && html`
      <ul class="crops">
        ${items.map((item) => html`
          <${LookAlike} key=${item.id} item=${item} onChange=${page.reload}>
            <h2><a href="#/cameras/${item.camera_id}">${nameOf(item.camera_id) ?? "Camera"}</a></h2>
          <//>`)}
      </ul>`}
    ${buttons(next)}`;
}

export function LookAlikes({ parameters }) {
  const { cameras } = useLive();
  const { values, bind } = addressFilters(PATH, parameters, ["camera_id", "state"]);
  return html`
    <${HistoryHeading} tab=${PATH} cameraId=${values.camera_id} />
    <div class="card">
      <p class="dim">
        A look-alike is something that a camera took for smoke or fire. ${WHAT_LEARNING_DOES}
        ${!may("admin") && " An admin decides."}
      </p>
      <div class="row ends">
        <${Field} label="Camera" options=${cameraOptions(cameras)} ...${bind("camera_id")} />
        <${Field} label="State" options=${STATES} ...${bind("state")} />
      </div>
    </div>
    <${List} key=${`${parameters}`} query=${values} />`;
}
