// Many cameras from a spreadsheet.

import { useState } from "../vendor/hooks.js";
import { send } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { useAction } from "../lib/hooks.js";
import { readCameras } from "../lib/live.js";
import { Badge, Card, Field, Heading, html, Icon, Note, Outcome, Table } from "../lib/ui.js";

const RESULTS = {
  refused: html`<${Badge} tone="fault" icon="fault">Refused<//>`,
  added: html`<${Badge} tone="ok" icon="ok">Added<//>`,
  present: html`<${Badge} icon="ok">There already<//>`,
};
const COLUMNS = {
  Line: (row) => row.line,
  Camera: ({ name, camera_id }) => (camera_id ? html`<a href="#/cameras/${camera_id}">${name}</a>` : name),
  Result: (row) => RESULTS[row.result],
  Cause: (row) => row.error && sentence(row.error),
};

export function Import() {
  const action = useAction();
  const [imported, setImported] = useState(null);
  const upload = action.on(async ({ target }) => {
    const [file] = target.files;
    setImported(null);
    // Cleared, so that the mended file can be chosen again.
    const sent = send("POST", "cameras/import", file).finally(() => (target.value = ""));
    setImported(await sent);
    await readCameras();
  });
  const [refused, added, present] = Object.keys(RESULTS).map(
    (result) => imported?.rows.filter((row) => row.result === result) ?? [],
  );
  return html`
    <${Heading} title="Import a spreadsheet" back="#/setup/cameras">
      <a class="button" href="console/cameras.csv" download><${Icon} name="download" />An example</a>
    <//>
    <${Card}>
      <p>
        Give each camera a row with its <code>name</code>, <code>username</code> and${" "}
        <code>password</code>, and either its <code>url</code> or its <code>make</code> and${" "}
        <code>host</code>. Each password is tried on one camera first, so that a typing error does
        not get this machine blocked by all of them.
      </p>
      <${Field} label="The file, as Excel or CSV" type="file" accept=".xlsx,.xls,.ods,.csv,.tsv,.txt" onChange=${upload} />
      ${action.busy && html`<${Note} tone="info" icon="waiting">Trying the passwords.<//>`}
      <${Outcome} of=${action} />
      ${imported && html`
        <${Note} tone=${refused.length ? "fault" : "ok"}>
          ${added.length} added, ${present.length} there already, ${refused.length} refused.
          ${refused.length > 0 && " Mend those rows, and choose the file again."}
        <//>`}
      ${imported?.ignored_columns.length > 0 && html`
        <${Note} tone="info" icon="eye">These columns were ignored: ${imported.ignored_columns.join(", ")}.<//>`}
    <//>
    ${imported && html`<${Table} columns=${COLUMNS} rows=${[...refused, ...added, ...present]} />`}`;
}
