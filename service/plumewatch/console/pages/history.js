// Past alerts. The filters are in the page's address, so that a link can hold them.

import { address, get } from "../lib/api.js";
import { moment, span, VERDICTS } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { useLive } from "../lib/live.js";
import { Empty, Field, html, Icon, Outcome, Table } from "../lib/ui.js";
import { addressFilters, cameraOptions, HistoryHeading, usePages } from "../parts/history-tabs.js";
import { AlertKind, AlertState, verdictText } from "../parts/states.js";

const PAGE = 50;
const FILTERS = ["camera_id", "label", "verdict", "opened_from", "opened_before"];

const COLUMNS = {
  Opened: (alert) => html`<a href="#/alerts/${alert.id}">${moment(alert.opened_at)}</a>`,
  Camera: (alert) => alert.camera_name,
  Seen: (alert) => html`<${AlertKind} alert=${{ ...alert, muted: alert.muted && !alert.announced }} />`,
  Peak: (alert) => alert.peak_score.toFixed(2),
  Lasted: ({ opened_at, resolved_at }) =>
    resolved_at ? span((Date.parse(resolved_at) - Date.parse(opened_at)) / 1000) : "Not over",
  State: (alert) => html`<${AlertState} alert=${alert} />`,
  Verdict: verdictText,
};

/** A time is typed in the browser's zone, and sent in UTC. */
const asQuery = (filters) =>
  Object.fromEntries(
    Object.entries(filters).map(([name, value]) => [
      name,
      name.startsWith("opened") ? new Date(value).toJSON() : value,
    ]),
  );

function Rows({ query, filtered }) {
  const { alertNews } = useLive();
  const { cursor, buttons } = usePages();
  const page = useLoad(() => get("alerts", { ...query, cursor, limit: PAGE }), [cursor, alertNews]);
  const { items, next } = page.data ?? {};
  return html`
    <${Outcome} of=${page} />
    ${items?.length === 0 && html`
      <${Empty} icon="history" title=${filtered ? "No alert matches" : "There has been no alert"}>
        ${filtered && html`<a class="button" href="#/history">Clear the filters</a>`}
      <//>`}
    ${items?.length > 0 && html`<${Table} columns=${COLUMNS} rows=${items} />`}
    ${buttons(next)}`;
}

export function History({ parameters }) {
  const { cameras } = useLive();
  const { values: filters, bind } = addressFilters("history", parameters, FILTERS);
  const query = asQuery(filters);
  return html`
    <${HistoryHeading} tab="history" cameraId=${filters.camera_id}>
      <a class="button" href=${address("alerts.csv", query)} download><${Icon} name="download" />Export CSV</a>
    <//>
    <div class="card filters">
      <${Field} label="Camera" options=${cameraOptions(cameras)} ...${bind("camera_id")} />
      <${Field} label="Seen" options=${{ "": "Smoke or fire", smoke: "Smoke", fire: "Fire" }} ...${bind("label")} />
      <${Field} label="Verdict" options=${{ "": "Any", none: "None yet", ...VERDICTS }} ...${bind("verdict")} />
      <${Field} label="From" type="datetime-local" ...${bind("opened_from")} />
      <${Field} label="Until" type="datetime-local" ...${bind("opened_before")} />
    </div>
    <${Rows} key=${`${parameters}`} query=${query} filtered=${Object.keys(filters).length > 0} />`;
}
