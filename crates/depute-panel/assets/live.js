// Keeps a page current, and says what to do when the panel can't be reached.

import { all, byId, message, parse, update } from "./dom.js";

/** A run in another process may die without a word, and nothing tells of a change to a skill or a hook. */
const LOOK_MS = 2000;

/** Each is called as a fetch begins, and gives what to do with the page. @type {(() => (page: Document) => void)[]} */
export const followers = [];

let isOffline = false;

/** @param {string | null} text */
function setOffline(text) {
  const banner = byId("offline");
  isOffline = text !== null;
  banner?.toggleAttribute("hidden", !isOffline);
  if (banner && banner.textContent !== text) banner.textContent = text;
}

/** Fetches a page of ours. It gives `null`, and says why, if the panel is gone. @param {string} url @param {URLSearchParams} [body] */
export async function request(url, body) {
  try {
    const response = await fetch(url, body && { method: "POST", body });
    const page = await parse(response);
    setOffline(response.status === 401 ? message("restarted") : null);
    return isOffline ? null : { response, page };
  } catch {
    setOffline(message("stopped", location.port));
    return null;
  }
}

/** Takes over the live parts of `page`. @param {Document} page */
function show(page) {
  // What was done to a run may not hold once it has changed again.
  const [ours, theirs] = [document, page].map((it) => Number(all("[data-version]", it)[0]?.dataset.version));
  if (theirs > ours) all("#notice .good").forEach((notice) => notice.remove());
  document.dispatchEvent(new Event("showing"));
  for (const part of all("[data-live]", page)) update(part.id, part);
  if (byId("main", page)) document.title = page.title;
  document.dispatchEvent(new Event("shown"));
}

let refreshing = Promise.resolve();
let isQueued = false;
let isFaulty = false;

/** Fetches never overlap, so an older page can't follow a newer one. */
export function refresh() {
  if (isQueued) return refreshing;
  isQueued = true;
  return (refreshing = refreshing.then(async () => {
    isQueued = false;
    const waiting = followers.map((begin) => begin());
    const fetched = await request(location.href);
    if (!fetched) return;
    if (fetched.response.redirected) return location.replace(fetched.response.url);
    if (!fetched.response.ok || isFaulty) update("alerts", byId("notice", fetched.page));
    isFaulty = !fetched.response.ok;
    show(fetched.page);
    for (const follow of waiting) follow(fetched.page);
  }));
}

/** @type {EventSource | undefined} */
let source;

/** A hidden tab gives its connection back, since a browser has only six for each host. */
function connect() {
  source?.close();
  source = undefined;
  if (document.hidden || !byId("main")) return;
  source = new EventSource("events?item=" + byId("main")?.dataset.topic);
  source.onmessage = source.onerror = refresh;
}

// The pages lie beneath a path that differs with each start. A tab from an earlier start learns the new one from any new tab.
const tabs = new BroadcastChannel("base");
const base = new URL(".", location.href).pathname;
if (byId("main")) tabs.postMessage(base);
tabs.onmessage = (/** @type {MessageEvent<string>} */ { data }) => {
  if (!/^\/[0-9a-f]+\/$/.test(data) || location.pathname.startsWith(data)) return;
  history.replaceState(history.state, "", data + location.pathname.split("/").pop() + location.search);
  connect();
};

addEventListener("pagehide", () => source?.close());
addEventListener("pageshow", connect);
document.addEventListener("visibilitychange", connect);
setInterval(() => {
  // The browser tries again by itself after a lost connection, but not after an error's status.
  if (source?.readyState === EventSource.CLOSED) connect();
  // A hidden tab's title still tells of a question.
  const isGoing = document.querySelector("[data-going], #cancel") !== null;
  const isPolled = document.querySelector("[data-polled]") !== null && !document.hidden;
  if (isGoing || isPolled) refresh();
}, LOOK_MS);
