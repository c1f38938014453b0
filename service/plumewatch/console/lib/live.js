// The live state: who is signed in, the cameras, the alerts, and whether any of it is fresh.

import { useEffect, useReducer } from "../vendor/hooks.js";
import { address, get, request, send } from "./api.js";

// `stats` comes every second.
const SILENCE_MS = 5000;
const RETRY_MS = 2000;
// Another admin's change to a camera's zones has no event.
const CAMERAS_MS = 30_000;
// A list of several pages is not read again for every change.
const MANY_CAMERAS_MS = 10_000;
const ROLES = ["viewer", "operator", "admin"];

export const live = {
  /** The signed-in caller: `undefined` until it is known, and `null` when signed out. */
  me: undefined,
  /** Whether the session ended while this page was watching. */
  thrownOut: false,
  /** When the service was last heard, if it is lost. */
  lostSince: null,
  stats: null,
  cameras: null,
  /** The unresolved alerts, by id. */
  alerts: new Map(),
  /** Alarms that ended before anybody looked. */
  missed: [],
  /** Counts the events of alerts, so that a page knows when to read again. */
  alertNews: 0,
};

const listeners = new Set();
let socket = null;
let since = null;
let [heardAt, triedAt, camerasAt] = [performance.now(), 0, 0];
let [cameraGist, readingsBegun, readingShown, doubts] = ["", 0, 0, 0];

export function subscribe(listener) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function changed(fields = {}) {
  Object.assign(live, fields);
  listeners.forEach((listener) => listener());
}

/** Renders the component again at each change, and at least once a second. */
export function useLive() {
  const [, render] = useReducer((count) => count + 1, 0);
  useEffect(() => (render(), subscribe(render)), []);
  return live;
}

export const may = (role) => ROLES.indexOf(live.me?.role) >= ROLES.indexOf(role);

/** Signs in with a token, or with the code of a link. */
export async function signIn(secret) {
  const headers = { Authorization: `Bearer ${secret}` };
  await request(address("session"), { method: "POST", headers });
  const me = await get("session").catch(() => {
    throw new Error("This browser did not keep the cookie; allow cookies for this address");
  });
  changed({ me, thrownOut: false, lostSince: null });
  heardAt = performance.now();
  connect();
}

export async function signOut() {
  await send("DELETE", "session");
  forget(false);
}

export async function readCameras() {
  const reading = ++readingsBegun;
  camerasAt = performance.now();
  try {
    const items = [];
    for (let page = { next: null }; page.next || !page.items; items.push(...page.items)) {
      page = await get("cameras", { limit: 1000, cursor: page.next });
    }
    if (reading <= readingShown) return;
    readingShown = reading;
    changed({ cameras: items });
  } catch {
    cameraGist = "";
  }
}

export function start() {
  // A hidden tab's own timers may run only once a minute.
  new Worker("console/lib/ticker.js").onmessage = tick;
  if (!live.me) reconnect();
}

function tick() {
  const now = performance.now();
  if (live.me !== null && now - heardAt > SILENCE_MS) {
    live.lostSince ??= new Date(Date.now() - (now - heardAt));
    const patienceMs = socket ? SILENCE_MS : RETRY_MS;
    if (now - triedAt > patienceMs) reconnect();
  } else if (live.me && !socket && now - triedAt > RETRY_MS) {
    reconnect();
  }
  changed();
}

// A WebSocket does not tell a script why it was refused, so the session is asked first.
async function reconnect() {
  hangUp();
  triedAt = performance.now();
  try {
    const me = await get("session");
    if (!socket && live.me !== null) {
      changed({ me });
      connect();
    }
  } catch (error) {
    if (error.status === 401 && !socket) forget(Boolean(live.me) || live.thrownOut);
  }
}

function connect() {
  hangUp();
  triedAt = performance.now();
  const url = new URL(address("events", { since }), location.href);
  url.protocol = url.protocol.replace("http", "ws");
  // Without `since` the service sends all open alerts, which replace those shown once all are in.
  const alerts = since === null ? new Map() : live.alerts;
  socket = new WebSocket(url);
  socket.onmessage = (message) => take(JSON.parse(message.data), alerts);
  socket.onclose = hangUp;
  cameraGist = "";
}

function hangUp() {
  if (socket) Object.assign(socket, { onmessage: null, onclose: null }).close();
  socket = null;
}

function forget(thrownOut) {
  hangUp();
  [since, readingShown] = [null, readingsBegun];
  const nothing = { stats: null, cameras: null, alerts: new Map(), missed: [], lostSince: null };
  changed({ me: null, thrownOut, ...nothing });
}

function take({ seq, type, data }, alerts) {
  heardAt = performance.now();
  if (seq && since !== null) since = seq;
  if (type === "stats") return takeStats(data, alerts);
  if (type === "gap") return startAfresh();
  if (type.startsWith("camera.")) cameraGist = "";
  if (!type.startsWith("alert.") && !type.startsWith("drill.")) return;
  const unseen = alerts.get(data.id)?.state === "open" && !data.muted && !data.drill;
  if (data.resolution && data.resolution !== "operator" && unseen) live.missed.push(data);
  // An escalation or a reminder calls for attention anew; an update does not.
  const call = type.endsWith(".updated") ? alerts.get(data.id)?.call : data.updated_at;
  if (data.state === "resolved") alerts.delete(data.id);
  else alerts.set(data.id, { ...data, call: call ?? data.updated_at });
  changed({ alertNews: live.alertNews + 1 });
}

function takeStats(stats, alerts) {
  since = Math.max(since ?? 0, stats.last_seq);
  const isPart = stats.cameras.length < stats.camera_count;
  if (isPart) stats.cameras = withEarlier(stats.cameras);
  // The list may be slow to come, and a blind camera must not show as online meanwhile.
  const states = new Map(stats.cameras.map(({ id, state }) => [id, state]));
  const cameras = live.cameras?.map((c) => ({ ...c, state: states.get(c.id) ?? c.state })) ?? null;
  changed({ stats, alerts, cameras, lostSince: null });
  const gist = JSON.stringify([stats.camera_count, stats.cameras.map((c) => [c.id, c.name, c.state, c.muted, c.node])]);
  const waitMs = gist === cameraGist ? CAMERAS_MS : isPart && live.cameras ? MANY_CAMERAS_MS : -1;
  if (performance.now() - camerasAt > waitMs) {
    cameraGist = gist;
    readCameras();
  }
  // An alert that went out unstored, and was lost in a crash, never gets its last event.
  doubts = stats.alerts_unresolved === alerts.size ? 0 : doubts + 1;
  if (doubts > 5) startAfresh();
}

/** Merges the cameras' statistics. On a large site, each `stats` has the next 1,000 cameras. */
function withEarlier(part) {
  const listed = new Set(live.cameras?.map(({ id }) => id));
  const earlier = live.stats?.cameras.filter(({ id }) => listed.has(id)) ?? [];
  return [...new Map([...earlier, ...part].map((camera) => [camera.id, camera])).values()];
}

function startAfresh() {
  [since, doubts] = [null, 0];
  connect();
}
