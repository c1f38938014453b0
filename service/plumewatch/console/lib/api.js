// The service's REST API. URLs are relative, so that a proxy may put the console anywhere.

// Importing cameras takes longest.
const PATIENCE_MS = 90_000;

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** A route's URL. Parameters that are empty are left out. */
export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return `api/v1/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** The `Response`, or a `Refusal` in the service's own words. */
export async function request(url, { patienceMs = PATIENCE_MS, ...options } = {}) {
  const reply = await fetch(url, { signal: AbortSignal.timeout(patienceMs), ...options }).catch(
    () => Promise.reject(new Refusal("The service does not answer", 0)),
  );
  if (reply.ok) return reply;
  const told = await reply.json().catch(() => ({}));
  const other = reply.status === 413 ? "That is too large" : `Error ${reply.status}`;
  throw new Refusal(told.detail ?? other, reply.status);
}

export async function get(path, query) {
  return (await request(address(path, query), { patienceMs: 15_000 })).json();
}

/** Sends a request, and gives the reply's JSON. `body` is a file, or is sent as JSON. */
export async function send(method, path, body) {
  const json = { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const reply = await request(address(path), { method, ...(body instanceof Blob ? { body } : json) });
  return reply.status === 204 ? null : reply.json();
}
