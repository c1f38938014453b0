// Numbers, times and states in words.

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sentence = (text) => capital(text).replace(/([^.!?])$/, "$1.");
export const words = (name) => capital(name.replaceAll("_", " "));
export const count = (n, thing) => `${n} ${thing}${n === 1 ? "" : "s"}`;
export const gigabytes = (bytes) => `${(bytes / 1e9).toFixed(bytes < 1e10 ? 1 : 0)} GB`;
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export const clock = (time) => new Date(time).toLocaleTimeString();
export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** A time, with its date only if that is not today's. */
export const when = (time) =>
  new Date(time).toDateString() === new Date().toDateString() ? clock(time) : moment(time);

export function span(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

export const headline = (alert) =>
  `${alert.drill ? "DRILL: " : ""}${alert.label.toUpperCase()} at ${alert.camera_name}`;

export const mutedText = (camera) =>
  camera.muted === "snooze" ? `Snoozed for ${span(Math.max(0, new Date(camera.snoozed_until) - Date.now()) / 1000)}` : "Muted by schedule";

export const VERDICTS = { real: "Real fire", false: "False alarm", harmless: "Harmless" };

export const ENDINGS = {
  clear: "the camera saw nothing more",
  operator: "by an operator",
  camera_changed: "out of sight after a change to the camera",
  camera_deleted: "the camera was deleted",
  drill_over: "the drill was over",
};

/** Whether an alert ended because its place is no longer watched, not because the fire is out. */
export const mayStillBurn = (alert) => !alert.drill && ["camera_changed", "camera_deleted"].includes(alert.resolution);
