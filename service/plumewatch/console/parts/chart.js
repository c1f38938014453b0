// An alert's scores over time. The two lines differ in their dashes as well as their colours.

import { clock } from "../lib/format.js";
import { html } from "../lib/ui.js";

// A longer pause between looks is a gap in the line, even on a lookout.
const GAP_MS = 150_000;

export function Chart({ points, openedAt }) {
  if (points.length < 2) return html`<p class="dim">There are no scores yet.</p>`;
  const times = points.map(({ time }) => Date.parse(time));
  const opened = Date.parse(openedAt);
  const [first, last] = [Math.min(times[0], opened), Math.max(times.at(-1), opened)];
  const x = (time) => (time - first) / (last - first || 1);
  const line = (label) =>
    points
      .map((point, n) => `${times[n] - times[n - 1] < GAP_MS ? "L" : "M"}${x(times[n])} ${1 - point[label]}`)
      .join("");
  const peak = (label) => Math.max(...points.map((point) => point[label])).toFixed(2);
  return html`
    <figure class="chart">
      <div class="scale" aria-hidden="true"><span>1</span><span>0.5</span><span>0</span></div>
      <svg viewBox="0 0 1 1" preserveAspectRatio="none" role="img" aria-label="The scores over time">
        <path class="grid" d="M0 0H1M0 .5H1M0 1H1" />
        <path class="opened" d="M${x(opened)} 0V1" />
        <path class="smoke" d=${line("smoke")} />
        <path class="fire" d=${line("fire")} />
      </svg>
      <div class="times"><span>${clock(first)}</span><span>${clock(last)}</span></div>
      <figcaption class="row">
        <span class="key fire">Fire, at most ${peak("fire")}</span>
        <span class="key smoke">Smoke, at most ${peak("smoke")}</span>
        <span class="key opened">The alert opened</span>
      </figcaption>
    </figure>`;
}
