// The hours in which a camera is armed.

import { send } from "../lib/api.js";
import { capital } from "../lib/format.js";
import { useAction, useForm } from "../lib/hooks.js";
import { readCameras } from "../lib/live.js";
import { Card, Check, Checks, Field, html, Outcome } from "../lib/ui.js";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const DAY_NAMES = Object.fromEntries(DAYS.map((day) => [day, capital(day)]));
const NIGHTS = { days: DAYS, start: "18:00", end: "06:00" };

export function Schedule({ camera }) {
  const form = useForm({
    limited: Boolean(camera.schedule),
    time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    armed: [NIGHTS],
    ...camera.schedule,
  });
  const action = useAction();
  const { limited, time_zone, armed } = form.values;
  const change = (n, fields) => form.set({ armed: armed.with(n, { ...armed[n], ...fields }) });
  const save = action.on(async () => {
    if (limited && armed.some(({ days }) => !days.length)) throw new Error("Give each period a day");
    await send("PATCH", `cameras/${camera.id}`, { schedule: limited ? { time_zone, armed } : null });
    await readCameras();
    return "The schedule is saved.";
  });
  const zones = [...new Set([time_zone, ...Intl.supportedValuesOf("timeZone")])].map((zone) => [zone, zone]);
  const time = (n, name) => ({
    type: "time",
    required: true,
    value: armed[n][name].replace("24:00", "00:00"),
    onChange: ({ target }) => change(n, { [name]: target.value }),
  });
  return html`
    <${Card} title="Schedule" note="Outside its hours it records its alerts, but calls nobody. An alarm that has begun goes on.">
      <form class="stack" onSubmit=${save}>
        <${Check} label="Armed only at set hours" ...${form.tick("limited")} />
        ${limited && html`
          <${Field} label="The site's time zone" options=${Object.fromEntries(zones)} ...${form.bind("time_zone")} />
          ${armed.map(({ days }, n) => html`
            <div class="period stack">
              <${Checks} legend="Starts on" options=${DAY_NAMES} chosen=${days} onChange=${(days) => change(n, { days })} />
              <div class="row ends">
                <${Field} label="From" ...${time(n, "start")} />
                <${Field} label="To" ...${time(n, "end")} />
                ${armed.length > 1 && html`
                  <button type="button" onClick=${() => form.set({ armed: armed.toSpliced(n, 1) })}>Remove</button>`}
              </div>
            </div>`)}`}
        <div class="row">
          <button>Save the schedule</button>
          ${limited && html`
            <button type="button" onClick=${() => form.set({ armed: [...armed, NIGHTS] })}>Add a period</button>`}
        </div>
        <${Outcome} of=${action} />
      </form>
    <//>`;
}
