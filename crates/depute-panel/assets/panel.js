// @ts-check
// Every page works as plain links and forms. This adds live updates, the filter and the editor's comforts.
"use strict";

/** @param {string} id @param {Document} [page] */
const byId = (id, page = document) => page.getElementById(id);
/** @param {string} selector @param {Document} [page] @returns {HTMLElement[]} */
const all = (selector, page = document) => Array.from(page.querySelectorAll(selector));
/** @param {Response} response */
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
/** @param {Document} [page] */
const formOf = (page = document) => /** @type {HTMLFormElement | null} */ (byId("editor", page));
/** @param {string} name @param {Document} [page] */
const field = (name, page = document) => /** @type {HTMLTextAreaElement} */ (formOf(page)?.elements.namedItem(name));
/** @param {string} id @param {string} text */
const say = (id, text) => byId(id)?.replaceChildren(text);

/** What the server last sent for each part, so that an unchanged one keeps its focus and input. */
const shown = new Map(all("[data-live]").map((part) => [part.id, part.innerHTML]));

/** @param {string} id @param {Document} page */
function swap(id, page) {
  const [ours, theirs] = [byId(id), byId(id, page)];
  if (!ours || !theirs) return;
  const focused = ours.contains(document.activeElement) && document.activeElement?.getAttribute("aria-label");
  ours.replaceChildren(...theirs.childNodes);
  if (focused) all("[aria-label]").find((it) => it.getAttribute("aria-label") === focused)?.focus();
}

function filter() {
  const box = /** @type {HTMLInputElement | null} */ (byId("filter"));
  if (!box) return;
  const words = box.value.toLowerCase().split(/\s+/);
  const cards = all(".card");
  for (const card of cards) {
    const text = Array.from(card.children, (part) => part.textContent).join(" ").toLowerCase();
    card.hidden = !words.every((word) => text.includes(word));
  }
  byId("no-match")?.toggleAttribute("hidden", cards.some((card) => !card.hidden));
}

// The editor -------------------------------------------------------------------------------------

let savedText = formOf() ? field("text").value : "";
let saves = 0;
let saving = false;
let previews = 0;
const isDirty = () => Boolean(formOf()) && field("text").value !== savedText;

async function preview() {
  const mine = ++previews;
  const body = new URLSearchParams({ text: field("text").value });
  const page = await parse(await fetch("/preview" + location.search, { method: "POST", body }));
  if (mine === previews) byId("preview")?.replaceChildren(...page.body.childNodes);
}

/** @param {HTMLFormElement} form @param {HTMLButtonElement | null} button */
async function save(form, button) {
  if (saving) return;
  const text = field("text").value;
  const body = new URLSearchParams({ text, version: field("version").value });
  if (button?.name) body.set(button.name, button.value);
  saving = true;
  try {
    const response = await fetch(form.action, { method: "POST", body });
    const page = await parse(response);
    swap("notice", page);
    say("saved", response.ok ? "Saved" : `Not saved (${response.statusText})`);
    if (!response.ok) return;
    swap("title", page);
    field("version").value = field("version", page).value;
    savedText = text;
    form.action = response.url;
    history.replaceState(null, "", response.url);
  } catch {
    say("saved", "Not saved: the panel isn't running");
  } finally {
    saving = false;
    saves += 1;
  }
}

/** Follows the file on disk, but never over unsaved text. @param {Document} page */
function follow(page) {
  if (!formOf(page)) return say("saved", "The file is gone from disk");
  if (field("version", page).value !== field("version").value) {
    if (isDirty()) return say("saved", "Changed on disk; saving will show both versions");
    savedText = field("text").value = field("text", page).value;
    field("version").value = field("version", page).value;
    say("saved", "Updated from disk");
  }
  if (!isDirty()) swap("preview", page);
}

/** @param {number} number */
function selectLine(number) {
  const area = field("text");
  const lines = area.value.split("\n");
  const start = lines.slice(0, number - 1).reduce((sum, line) => sum + line.length + 1, 0);
  area.focus();
  area.setSelectionRange(start, start + (lines[number - 1] ?? "").length);
}

// Live updates -----------------------------------------------------------------------------------

async function refresh() {
  const savesBefore = saves;
  const page = await parse(await fetch(location.href));
  // What was fetched around a save may be older than the save.
  if (formOf() && !saving && saves === savesBefore) follow(page);
  for (const part of all("[data-live]", page)) {
    if (shown.get(part.id) === part.innerHTML) continue;
    shown.set(part.id, part.innerHTML);
    swap(part.id, page);
  }
  filter();
}

/** @type {EventSource | undefined} */
let source;
let refreshing = Promise.resolve();
let queued = false;

/** A hidden tab gives its connection back, since a browser has only six for each host. */
function connect() {
  source?.close();
  if (document.hidden || !(shown.size || formOf())) return;
  source = new EventSource("/events?item=" + byId("main")?.dataset.topic);
  source.onerror = () => {
    byId("offline")?.removeAttribute("hidden");
    // The browser tries again by itself after a lost connection, but not after an error's status.
    if (source?.readyState === EventSource.CLOSED) setTimeout(connect, 1000);
  };
  source.onmessage = () => {
    byId("offline")?.setAttribute("hidden", "");
    if (queued) return;
    queued = true;
    refreshing = refreshing.then(() => ((queued = false), refresh())).catch(() => {});
  };
}

// Wiring -----------------------------------------------------------------------------------------

let typing = 0;

document.addEventListener("input", ({ target }) => {
  if (target === byId("filter")) filter();
  if (target !== byId("text")) return;
  say("saved", isDirty() ? "Unsaved" : "");
  clearTimeout(typing);
  typing = setTimeout(preview, 120);
});

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  const button = /** @type {HTMLButtonElement | null} */ (event.submitter);
  const confirmed = form.querySelector("input");
  if (form === formOf()) {
    event.preventDefault();
    save(form, button);
  } else if ("twice" in form.dataset && button && confirmed?.disabled) {
    event.preventDefault();
    const [text, label] = [button.textContent, button.ariaLabel];
    [confirmed.disabled, button.textContent, button.ariaLabel] = [false, "Click again", `${label}: click again`];
    setTimeout(() => ([confirmed.disabled, button.textContent, button.ariaLabel] = [true, text, label]), 5000);
  }
});

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.dataset.line) selectLine(Number(target.dataset.line));
  if ("discard" in target.dataset) savedText = field("text").value;
});

document.addEventListener("keydown", (event) => {
  if (!formOf() || event.key.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  formOf()?.requestSubmit();
});

addEventListener("beforeunload", (event) => isDirty() && event.preventDefault());
addEventListener("pagehide", () => source?.close());
addEventListener("pageshow", connect);
document.addEventListener("visibilitychange", connect);
