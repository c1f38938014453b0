// All that has happened to an alert, and who did what.

import { get } from "../lib/api.js";
import { ENDINGS, VERDICTS, when } from "../lib/format.js";
import { useLoad } from "../lib/hooks.js";
import { Card, html, Outcome } from "../lib/ui.js";

const seen = ({ label, score, muted }) => `${label}, ${score.toFixed(2)}${muted ? ". Muted, so nobody was called" : ""}`;

const WORDS = {
  opened: (entry) => `Opened: ${seen(entry)}`,
  announced: () => "People were called",
  escalated: (entry) => `Grew: ${seen(entry)}`,
  reminded: ({ count, last_time }) => (count > 1 ? `${count} reminders, until ${when(last_time)}` : "Reminder"),
  acknowledged: () => "Acknowledged",
  unacknowledged: () => "Acknowledgement withdrawn",
  muted: () => "Muted",
  unmuted: () => "No longer muted",
  judged: ({ verdict }) => (verdict ? `Judged “${VERDICTS[verdict]}”` : "Verdict withdrawn"),
  camera_changed: () => "The camera's view or settings were changed",
  resolved: ({ resolution }) => (resolution === "operator" ? "Resolved" : `Ended: ${ENDINGS[resolution]}`),
  reopened: () => "Opened again",
};

export function Timeline({ alert }) {
  const timeline = useLoad(() => get(`alerts/${alert.id}/timeline`), [alert.id, alert.updated_at]);
  return html`
    <${Card} title="Timeline">
      <${Outcome} of=${timeline} />
      <dl class="facts timeline">
        ${timeline.data?.items.map((entry) => html`
          <dt>${when(entry.time)}</dt>
          <dd>${WORDS[entry.what](entry)}${entry.by && `, by ${entry.by}`}</dd>`)}
      </dl>
    <//>`;
}
