// Getting somebody to look: the sound, the tab's title and the browser's notifications.

import { headline } from "./format.js";
import { changed, live, subscribe } from "./live.js";

// Each is a loop of [hertz, seconds]; 0 Hz is a pause. A fire's is the usual three blasts.
const TUNES = {
  alarm: [[950, 0.5], [0, 0.5], [950, 0.5], [0, 0.5], [950, 0.5], [0, 1.5]],
  drill: [[587, 0.3], [740, 0.3], [880, 0.3], [0, 2]],
  lost: [[520, 0.25], [390, 0.4], [0, 2.5]],
  fault: [[660, 0.12], [0, 0.08], [495, 0.2]],
};

const audio = new AudioContext();
const silenced = new Set();
const notified = new Map();
let playing = null;
let faultCount = null;

/** The alerts that nobody has acknowledged: real ones first, then flames, then the newest. */
export function alarms() {
  const open = [...live.alerts.values()].filter((alert) => alert.state === "open" && !alert.muted);
  const rank = (alert) => 2 * alert.drill + (alert.label !== "fire");
  return open.sort((a, b) => rank(a) - rank(b) || b.opened_at.localeCompare(a.opened_at));
}

export const blindCameras = () => (live.cameras ?? []).filter(({ state }) => state === "fault");

/** Why the service may miss a fire, or fail to tell of one. */
export function serviceTroubles() {
  const { problems = [], faults = [] } = live.stats ?? {};
  return [...new Set([...problems, ...faults.map((fault) => fault.message)])];
}

export const isSounding = () => playing !== null;
export const isSoundBlocked = () => audio.state !== "running";
export const notificationState = () => globalThis.Notification?.permission ?? "unavailable";
export const allowNotifications = () => Notification.requestPermission().then(() => changed());
export const testSound = () => play("alarm", false);

/** Silences the sound in this browser alone, and only until there is something new. */
export function silence() {
  causes().forEach(({ key }) => silenced.add(key));
  changed();
}

export function startAttention() {
  for (const gesture of ["click", "keydown"]) addEventListener(gesture, () => audio.resume());
  audio.onstatechange = () => changed();
  subscribe(update);
}

function causes() {
  const found = alarms().map((alert) => ({
    key: `${alert.id} ${alert.call}`,
    tune: alert.drill ? "drill" : "alarm",
    text: headline(alert),
    page: `#/alerts/${alert.id}`,
  }));
  if (live.lostSince || live.thrownOut) {
    const text = `${live.thrownOut ? "SIGNED OUT" : "NO CONNECTION"}: alarms are not shown`;
    found.push({ key: text, tune: "lost", text, page: location.hash });
  }
  return found;
}

function update() {
  const now = causes();
  const keys = new Set(now.map(({ key }) => key));
  for (const key of silenced) if (!keys.has(key)) silenced.delete(key);
  for (const [key, notification] of notified) {
    if (!keys.has(key)) notified.delete(key) && notification?.close();
  }
  for (const cause of now) if (!notified.has(cause.key)) notified.set(cause.key, notify(cause));

  const tune = now.find(({ key }) => !silenced.has(key))?.tune;
  if (tune !== playing?.tune) {
    playing?.source.stop();
    playing = tune ? { tune, source: play(tune, true) } : null;
  }
  const faults = blindCameras().length + serviceTroubles().length;
  if (faults > (faultCount ?? faults) && !playing && !isSoundBlocked()) play("fault", false);
  faultCount = live.cameras ? faults : null;

  const news = now.map(({ text }) => text);
  if (faults) news.push(faults === 1 ? "1 fault" : `${faults} faults`);
  const mark = now.length ? ["🔴 ", "⚪ "][Math.floor(Date.now() / 1000) % 2] : "";
  document.title = mark + [...news.slice(0, 3), "Plumewatch"].join(" · ");
}

function notify({ key, text, page }) {
  if (notificationState() !== "granted") return null;
  try {
    const options = { tag: key, body: "Plumewatch", icon: "console/icon.svg" };
    const notification = new Notification(text, { ...options, requireInteraction: true });
    notification.onclick = () => (focus(), (location.hash = page));
    return notification;
  } catch {
    // Chrome on Android lets only a service worker notify.
    return null;
  }
}

// A looping buffer needs no timer, so it keeps time in a hidden tab.
function play(tune, loop) {
  const rate = audio.sampleRate;
  const samples = TUNES[tune].flatMap(([hertz, seconds]) =>
    Array.from({ length: seconds * rate }, (_, n) => {
      const fade = Math.min(1, n / 200, (seconds * rate - n) / 200);
      return 0.5 * fade * Math.tanh(3 * Math.sin((2 * Math.PI * hertz * n) / rate));
    }),
  );
  const buffer = new AudioBuffer({ length: samples.length, sampleRate: rate });
  buffer.copyToChannel(Float32Array.from(samples), 0);
  const source = new AudioBufferSourceNode(audio, { buffer, loop });
  source.connect(audio.destination);
  source.start();
  return source;
}
