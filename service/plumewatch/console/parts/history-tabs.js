// What the pages under History share: their tabs, the choice of a camera, and turning pages.

import { useState } from "../vendor/hooks.js";
import { byName } from "../lib/format.js";
import { useLive } from "../lib/live.js";
import { Badge, Heading, html } from "../lib/ui.js";

const TABS = { history: "Alerts", "history/held-back": "Held back", "history/look-alikes": "Look-alikes" };

/** The tabs under History. The chosen camera goes along from tab to tab. */
export function HistoryHeading({ tab, cameraId, children }) {
  const offered = useLive().stats.look_alikes_offered;
  const query = cameraId ? `?${new URLSearchParams({ camera_id: cameraId })}` : "";
  return html`
    <${Heading} title="History">${children}<//>
    <nav class="tabs" aria-label="History">
      ${Object.entries(TABS).map(([path, text]) => html`
        <a href="#/${path}${query}" aria-current=${path === tab ? "page" : undefined}>
          ${text}
          ${path === "history/look-alikes" && offered > 0 && html`<${Badge} tone="info">${offered} new<//>`}
        </a>`)}
    </nav>`;
}

/** The options of a `Field` that chooses one camera, or all. */
export function cameraOptions(cameras) {
  const names = cameras.map(({ id, name }) => [id, name]).sort((a, b) => byName(a[1], b[1]));
  return { "": "All", ...Object.fromEntries(names) };
}

/** `{values, bind}` for these filters, which are kept in the address so that a link can hold them. */
export function addressFilters(path, parameters, names) {
  const values = Object.fromEntries([...parameters].filter(([name]) => names.includes(name)));
  const bind = (name) => ({
    value: values[name] ?? "",
    onChange: ({ target }) => {
      const chosen = Object.entries({ ...values, [name]: target.value }).filter(([, value]) => value);
      location.replace(`#/${path}?${new URLSearchParams(chosen)}`);
    },
  });
  return { values, bind };
}

/** The `cursor` of a list that is newest first, and `buttons(next)` to move through it. */
export function usePages() {
  const [cursors, setCursors] = useState([]);
  const cursor = cursors.at(-1);
  const turn = (to) => () => (setCursors(to), scrollTo(0, 0));
  const buttons = (next) => html`
    <div class="row">
      ${cursor && html`<button onClick=${turn(cursors.slice(0, -1))}>Newer</button>`}
      ${next && html`<button onClick=${turn([...cursors, next])}>Older</button>`}
    </div>`;
  return { cursor, buttons };
}
