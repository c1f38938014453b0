// Adding or changing one channel.

import { useState } from "../vendor/hooks.js";
import { get, send } from "../lib/api.js";
import { byName } from "../lib/format.js";
import { useAction, useForm, useLoad } from "../lib/hooks.js";
import { useLive } from "../lib/live.js";
import { Card, Check, Checks, Field, Heading, html, Outcome } from "../lib/ui.js";
import { KINDS } from "./channel-kinds.js";
import { Secret } from "./tokens.js";

const EVENTS = {
  "alert.opened": "An alarm begins",
  "alert.escalated": "It grows",
  "alert.reminder": "Nobody has acknowledged it",
  "alert.resolved": "It is over",
  "camera.fault": "A camera has a fault, or is muted",
  "camera.recovered": "A camera recovers",
  "service.fault": "The service has a fault",
  "service.recovered": "The service recovers",
  "alert.updated": "Any small change",
  "scene.scanned": "A satellite scene is scanned",
  "scene.failed": "A scene cannot be scanned",
};
const TITLES = Object.fromEntries(Object.entries(KINDS).map(([kind, { title }]) => [kind, title]));
const DEFAULTS = {
  name: "",
  kind: "mail",
  cameras: null,
  labels: ["smoke", "fire"],
  events: Object.keys(EVENTS).slice(0, -3),
};

function Form({ channel }) {
  const known = useLive().cameras.toSorted((a, b) => byName(a.name, b.name));
  const left = channel?.cameras?.filter((id) => known.some((camera) => camera.id === id));
  const form = useForm({ ...DEFAULTS, ...channel, cameras: left ?? null });
  // Apart for each kind, so that one receiver's password is never sent to another.
  const answers = useForm(channel?.options ?? {});
  const [action, [secret, setSecret]] = [useAction(), useState(null)];
  const { name, kind, cameras, labels, events } = form.values;
  const { fields, settings } = KINDS[kind];
  const choose = ({ target }) => {
    form.set({ kind: target.value });
    answers.set(Object.fromEntries(fields.map((field) => [field.name, undefined])));
  };
  const save = action.on(async () => {
    if ([cameras, labels, events].some((list) => list?.length === 0)) {
      throw new Error("Tick at least one box in each list");
    }
    const given = Object.fromEntries(
      fields.map(({ name }) => [name, answers.values[name]]).filter(([, value]) => value),
    );
    if (channel?.options.username && !given.username) Object.assign(given, { username: null, password: null });
    const body = { name, cameras, labels, events, ...(settings?.(given) ?? { kind, ...given }) };
    const [method, path] = channel ? ["PATCH", `channels/${channel.id}`] : ["POST", "channels"];
    const saved = await send(method, path, body);
    if (saved.secret) setSecret(saved.secret);
    else location.hash = "#/setup/channels";
  });
  if (secret) {
    return html`
      <${Card}>
        <${Secret} label="The signing secret, for the receiver" value=${secret} />
        <div class="row"><a class="button main" href="#/setup/channels">Done</a></div>
      <//>`;
  }
  const list = (name) => ({ chosen: form.values[name], onChange: (chosen) => form.set({ [name]: chosen }) });
  const secrecy = ({ name }) =>
    channel && !(name in channel.options) && { required: false, placeholder: "Unchanged" };
  return html`
    <form class="stack" onSubmit=${save}>
      <div class="halves">
        <${Card} title="Where to">
          <${Field} label="Name" required maxlength="100" autocapitalize="sentences" ...${form.bind("name")} />
          ${!channel && html`<${Field} label="Kind" options=${TITLES} value=${kind} onChange=${choose} />`}
          ${fields.map((field) => html`
            <${Field} key="${kind} ${field.name}" ...${field} ...${secrecy(field)} ...${answers.bind(field.name)}
              value=${answers.values[field.name] ?? Object.keys(field.options ?? {})[0] ?? ""} />`)}
        <//>
        <${Card} title="What to send" note="For a second contact, tick only “Nobody has acknowledged it”.">
          <div class="listed"><${Checks} legend="When" options=${EVENTS} ...${list("events")} /></div>
          <${Checks} legend="For" options=${{ smoke: "Smoke", fire: "Fire" }} ...${list("labels")} />
          <${Check} label="From every camera, later ones too" checked=${!cameras}
            onChange=${() => form.set({ cameras: cameras ? null : [] })} />
          ${cameras && html`
            <div class="listed">
              <${Checks} legend="From" options=${Object.fromEntries(known.map((c) => [c.id, c.name]))} ...${list("cameras")} />
            </div>`}
        <//>
      </div>
      <${Outcome} of=${action} />
      <div class="row"><button class="main">${channel ? "Save the channel" : "Add the channel"}</button></div>
    </form>`;
}

export function ChannelPage({ id }) {
  const loaded = useLoad(async () => (id ? get(`channels/${id}`) : null));
  return html`
    <${Heading} title=${id ? (loaded.data?.name ?? "Channel") : "Add a channel"} back="#/setup/channels" />
    <${Outcome} of=${loaded} />
    ${(!id || loaded.data) && html`<${Form} channel=${loaded.data} />`}`;
}
