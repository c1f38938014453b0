// Fetching a camera's newest picture, for as long as somebody can see it.

import { useEffect, useState } from "../vendor/hooks.js";
import { address, request } from "./api.js";

// A browser has six connections to a server. An acknowledgement must always find one free.
const AT_ONCE = 3;
const PATIENCE_MS = 6000;
const waiting = [];
let running = 0;

async function inTurn(work) {
  if (running >= AT_ONCE) await new Promise((resolve) => waiting.push(resolve));
  else running += 1;
  try {
    return await work();
  } finally {
    if (waiting.length) waiting.shift()();
    else running -= 1;
  }
}

async function fetchLook(id, query) {
  // Counted from before the request, so that a slow one makes the picture older, never younger.
  const askedAt = Date.now();
  const url = address(`cameras/${id}/snapshot.jpg`, query);
  const reply = await request(url, { patienceMs: PATIENCE_MS });
  const { age_s, detections } = JSON.parse(reply.headers.get("Plumewatch-Look"));
  const image = Object.assign(new Image(), { src: URL.createObjectURL(await reply.blob()) });
  await image.decode().catch(() => {});
  const ratio = image.width / image.height || 16 / 9;
  return { src: image.src, ratio, detections, takenAt: askedAt - 1000 * age_s };
}

/** The newest `{src, ratio, detections, takenAt}`, or null before the first. `element` is a ref. */
export function useLook(element, id, { width, watch, pauseMs, wanted }) {
  const [look, setLook] = useState(null);
  const [inView, setInView] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((seen) => setInView(seen.at(-1).isIntersecting));
    observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  useEffect(() => () => look && URL.revokeObjectURL(look.src), [look]);
  useEffect(() => {
    if (!inView || !wanted) return;
    let current = true;
    const fetchOne = () => (current && !document.hidden ? fetchLook(id, { width, watch }) : null);
    (async () => {
      while (current) {
        const next = await inTurn(fetchOne).catch(() => null);
        if (next) current ? setLook(next) : URL.revokeObjectURL(next.src);
        await new Promise((resolve) => setTimeout(resolve, next ? pauseMs : 1000));
      }
    })();
    return () => (current = false);
  }, [id, inView, wanted, watch, pauseMs]);
  return look;
}
