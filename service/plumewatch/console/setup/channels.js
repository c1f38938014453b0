import { get, send } from "../lib/api.js";
import { count, sentence, when } from "../lib/format.js";
import { useAction, useEvery, useLoad } from "../lib/hooks.js";
import { useLive } from "../lib/live.js";
import { Badge, Card, Empty, Facts, html, Icon, Outcome } from "../lib/ui.js";
import { SetupHeading } from "./tabs.js";

const KINDS = { apprise: "Message", relay: "Siren", mqtt: "MQTT", webhook: "Webhook" };

function Channel({ channel, onChange }) {
  const action = useAction();
  const { id, name, kind, cameras, pending, parked, last_result: last } = channel;
  const covered = useLive().cameras.filter((camera) => cameras?.includes(camera.id)).length;
  const test = action.on(async () => {
    if (kind === "relay" && !confirm("This sounds the siren for a second.")) return;
    const result = await send("POST", `channels/${id}/test`).finally(onChange);
    if (!result.ok) throw new Error(result.message);
    return "The test was delivered.";
  });
  const remove = action.on(
    () => confirm(`Delete ${name}? It gets no more alarms.`) && send("DELETE", `channels/${id}`).then(onChange),
  );
  const state = !last
    ? html`<${Badge} icon="waiting">Not tried yet<//>`
    : last.ok
      ? html`<${Badge} tone="ok" icon="ok">Worked at ${when(last.time)}<//>`
      : html`<${Badge} tone="fault" icon="fault">Failed at ${when(last.time)}<//>`;
  return html`
    <${Card} title=${name} note="${KINDS[kind]} to ${channel.target}">
      <${Facts} of=${{
        State: state,
        Cause: last && !last.ok && sentence(last.message),
        Cameras: cameras ? covered || html`<${Badge} tone="fault" icon="fault">All were deleted<//>` : "All",
        Waiting: pending > 0 && count(pending, "event"),
        Refused: parked.length > 0 && `${count(parked.length, "event")}: ${parked.at(-1).message}`,
      }} />
      <div class="row">
        <button aria-busy=${action.busy} onClick=${test}>Send a test</button>
        <a class="button" href="#/setup/channels/${id}">Change</a>
        <button class="danger" onClick=${remove}>Delete</button>
      </div>
      <${Outcome} of=${action} />
    <//>`;
}

export function Channels() {
  const loaded = useLoad(() => get("channels"), [useEvery(3)]);
  const channels = loaded.data?.items;
  return html`
    <${SetupHeading} tab="channels">
      <a class="button main" href="#/setup/channels/new"><${Icon} name="add" />Add a channel</a>
    <//>
    <${Outcome} of=${loaded} />
    ${channels?.length === 0 && html`
      <${Empty} icon="bell" title="No channel yet">
        <p>An alarm reaches nobody who is not at this console. Add mail, a phone, a siren or Home Assistant.</p>
      <//>`}
    <div class="cards">
      ${channels?.map((channel) => html`<${Channel} key=${channel.id} channel=${channel} onChange=${loaded.reload} />`)}
    </div>`;
}
