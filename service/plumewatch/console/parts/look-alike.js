// One look-alike: its crop, its state, and what an admin can do about it.

import { address, get, send } from "../lib/api.js";
import { when } from "../lib/format.js";
import { useAction, useLoad } from "../lib/hooks.js";
import { may, useLive } from "../lib/live.js";
import { Badge, Card, html, Outcome } from "../lib/ui.js";

export const WHAT_LEARNING_DOES =
  "Once it is learnt, the same look in the same place stays quiet. " +
  "It still alarms if it grows or begins to flicker, and so does real smoke or flame there.";

/** A value that changes whenever a look-alike is offered, learnt or deleted, in any browser. */
export function useLookAlikeNews() {
  const { stats, alertNews } = useLive();
  return `${stats.look_alikes_offered} ${stats.look_alikes_learnt} ${alertNews}`;
}

/** A look-alike's card. `children` say where it is from. */
export function LookAlike({ item, onChange, children }) {
  const action = useAction();
  const [path, isLearnt] = [`look-alikes/${item.id}`, item.state === "learnt"];
  // The second of a double click would land on another button, or on the next look-alike's.
  const once = (method, to) => action.on(({ detail }) => detail > 1 || send(method, to).then(onChange));
  const [learn, remove] = [once("POST", `${path}/learn`), once("DELETE", path)];
  return html`
    <li class="crop">
      <img src=${address(`${path}/crop.jpg`)} alt="What was taken for ${item.label}" loading="lazy" />
      <div>
        ${children}
        <div class="row tight">
          ${isLearnt
            ? html`<${Badge} tone="ok" icon="muted">Learnt<//>`
            : html`<${Badge} tone="info" icon="waiting">Offered<//>`}
          ${item.outdated && html`<${Badge} tone="fault" icon="fault">No effect<//>`}
        </div>
        <p class="dim">
          Taken for ${item.label}.${" "}
          ${isLearnt
            ? `Learnt by ${item.learnt_by}, ${when(item.learnt_at)}.`
            : `Offered ${when(item.offered_at)}.`}
          ${item.outdated && " The verifier that saw it is not in use."}
        </p>
        ${may("admin") && html`
          <div class="row">
            ${!isLearnt && !item.outdated && html`<button key="learn" onClick=${learn}>Learn</button>`}
            <button key=${item.state} onClick=${remove}>${isLearnt ? "Unlearn" : "Decline"}</button>
          </div>`}
        <${Outcome} of=${action} />
      </div>
    </li>`;
}

/** What a false alert has offered its camera, if anything. */
export function AlertLookAlikes({ alert }) {
  const list = useLoad(() => get("look-alikes", { alert_id: alert.id }), [useLookAlikeNews()]);
  const items = list.data?.items ?? [];
  const note = `${WHAT_LEARNING_DOES}${may("admin") ? "" : " An admin decides."}`;
  return items.length > 0 && html`
    <${Card} title="Teach the camera" note=${note}>
      <ul class="crops narrow">
        ${items.map((item) => html`<${LookAlike} key=${item.id} item=${item} onChange=${list.reload} />`)}
      </ul>
    <//>`;
}
