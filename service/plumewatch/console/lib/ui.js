// The small parts that every page is made of. Preact puts users' text in as text, never as markup.

import { useId } from "../vendor/hooks.js";
import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";
import { sentence } from "./format.js";
import { ICONS } from "./icons.js";

export const html = htm.bind(h);

export const Icon = ({ name }) =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${ICONS[name]} /></svg>`;

export const Badge = ({ tone = "plain", icon, children }) =>
  html`<span class="badge ${tone}">${icon && html`<${Icon} name=${icon} />`}${children}</span>`;

export const Heading = ({ title, back, note, children }) => html`
  <div class="heading">
    ${back && html`<a class="button bare" href=${back} aria-label="Back"><${Icon} name="back" /></a>`}
    <div class="title"><h1>${title}</h1>${note && html`<p class="dim">${note}</p>`}</div>
    ${children && html`<div class="row">${children}</div>`}
  </div>`;

export const Card = ({ title, note, children }) => html`
  <section class="card">
    ${title && html`<div><h2>${title}</h2>${note && html`<p class="dim">${note}</p>`}</div>`}
    ${children}
  </section>`;

export const Empty = ({ icon, title, children }) => html`
  <div class="card empty"><${Icon} name=${icon} /><h2>${title}</h2>${children}</div>`;

export const Note = ({ tone = "fault", icon = tone, children }) => html`
  <div class="note ${tone}" role=${tone === "fault" ? "alert" : "status"}>
    <${Icon} name=${icon} /><div>${children}</div>
  </div>`;

/** What became of a `useAction` or a `useLoad`. */
export const Outcome = ({ of: { error, done } }) =>
  error
    ? html`<${Note}>${sentence(error.message)}<//>`
    : done && html`<${Note} tone="ok">${done}<//>`;

/** An input, or with `options` (each value's text) a list to choose from. */
export function Field({ label, hint, options, as = "input", ...input }) {
  const id = useId();
  const control = { id, "aria-describedby": hint && `${id}-hint`, ...input };
  const choices = Object.entries(options ?? {});
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      ${options
        ? html`<select ...${control}>
            ${choices.map(([value, text]) => html`<option value=${value}>${text}</option>`)}
          </select>`
        : html`<${as} autocomplete="off" autocapitalize="off" spellcheck=${false} ...${control} />`}
      ${hint && html`<small id="${id}-hint">${hint}</small>`}
    </div>`;
}

export const Check = ({ label, ...input }) =>
  html`<label class="check"><input type="checkbox" ...${input} /><span>${label}</span></label>`;

/** Checkboxes for a list of `chosen` values; `options` has each value's text. */
export const Checks = ({ legend, options, chosen, onChange }) => {
  const toggle = (value) => () =>
    onChange(chosen.includes(value) ? chosen.filter((c) => c !== value) : [...chosen, value]);
  return html`
    <fieldset>
      <legend>${legend}</legend>
      <div class="row checks">
        ${Object.entries(options).map(([value, text]) => html`
          <${Check} label=${text} checked=${chosen.includes(value)} onChange=${toggle(value)} />`)}
      </div>
    </fieldset>`;
};

/** Pairs of a name and a value. Those without a value are left out. */
export const Facts = ({ of }) => html`
  <dl class="facts">
    ${Object.entries(of).map(([name, value]) =>
      value || value === 0 ? html`<dt>${name}</dt><dd>${value}</dd>` : null)}
  </dl>`;

/** A table, or cards on a phone. `columns` has a function of a row for each heading. */
export const Table = ({ columns, rows }) => html`
  <div class="card table">
    <table>
      <thead><tr>${Object.keys(columns).map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>
      <tbody>
        ${rows.map((row) => html`
          <tr key=${row.id}>
            ${Object.entries(columns).map(([name, cell]) => html`<td data-name=${name}>${cell(row)}</td>`)}
          </tr>`)}
      </tbody>
    </table>
  </div>`;
