import { useState } from "../vendor/hooks.js";
import { get, send } from "../lib/api.js";
import { capital, moment } from "../lib/format.js";
import { useAction, useForm, useLoad } from "../lib/hooks.js";
import { Card, Field, html, Outcome, Table } from "../lib/ui.js";
import { SetupHeading } from "./tabs.js";

const ROLES = {
  operator: "Operator: acknowledges and snoozes",
  viewer: "Viewer: only looks",
  admin: "Admin: changes everything",
  metrics: "Metrics: for Prometheus",
};

export const Secret = ({ label, value }) => html`
  <${Field} label=${label} hint="Copy it now. It is not shown again." class="secret" readonly value=${value}
    onFocus=${({ target }) => target.select()} />`;

export function Tokens() {
  const loaded = useLoad(() => get("tokens"));
  const [form, action] = [useForm({ name: "", role: "operator" }), useAction()];
  const [issued, setIssued] = useState(null);
  const issue = action.on(async () => {
    setIssued(await send("POST", "tokens", form.values));
    form.set({ name: "" });
    loaded.reload();
  });
  const revoke = ({ id, name }) =>
    action.on(async () => {
      if (!confirm(`Revoke ${name}? Whoever uses it is signed out at once.`)) return;
      await send("DELETE", `tokens/${id}`);
      setIssued(null);
      loaded.reload();
    });
  const columns = {
    Name: (token) => token.name,
    Role: (token) => capital(token.role),
    Made: (token) => moment(token.created_at),
    Action: (token) => html`<button class="danger" onClick=${revoke(token)}>Revoke</button>`,
  };
  return html`
    <${SetupHeading} tab="tokens" />
    <${Card} title="A new token" note="Give each person and each program its own. Changes are recorded under its name.">
      <form class="row ends" onSubmit=${issue}>
        <${Field} label="Name" required maxlength="100" ...${form.bind("name")} />
        <${Field} label="Role" options=${ROLES} ...${form.bind("role")} />
        <button class="main">Make the token</button>
      </form>
      <${Outcome} of=${action} />
      ${issued && html`<${Secret} label="The token for ${issued.name}" value=${issued.token} />`}
    <//>
    <${Outcome} of=${loaded} />
    ${loaded.data?.items.length > 0 && html`<${Table} columns=${columns} rows=${loaded.data.items} />`}`;
}
