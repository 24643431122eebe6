// The editor: its preview, saving, following the file on disk, and keeping unsaved text.

import { complete } from "./completion.js";
import { all, byId, message, update } from "./dom.js";
import { highlight, number } from "./highlight.js";
import { followers, request } from "./live.js";

/**
 * A page's address without the path that differs with each start of the panel.
 * @param {string} address
 */
function withinPanel(address) {
  const { pathname, search } = new URL(address);
  return pathname.slice(pathname.lastIndexOf("/") + 1) + search;
}

const PAUSE_MS = 150;

/** @param {Document} page */
function fieldsOf(page) {
  const [area, version] = [byId("text", page), page.querySelector("#editor [name=version]")];
  return area && { area: /** @type {HTMLTextAreaElement} */ (area), version: /** @type {HTMLInputElement} */ (version) };
}

/** @param {string} key */
const say = (key) => byId("saved")?.replaceChildren(key && message(key));

/** The diagnostics that the preview shows, by their lines' indexes. */
function marks() {
  return new Map(
    all("#preview [data-line]").reverse().map((button) => {
      const [source, before, marked] = ["pre", "pre span", "pre mark"].map((it) => button.parentElement?.querySelector(it)?.textContent ?? "");
      const tone = button.closest(".bad") ? "marked bad" : "marked warn";
      return [Number(button.dataset.line) - 1, { source, from: before.length, to: before.length + marked.length, tone }];
    }),
  );
}

/** @param {HTMLFormElement} form @param {HTMLElement} sheet @param {{ area: HTMLTextAreaElement, version: HTMLInputElement }} fields */
function edit(form, sheet, { area, version }) {
  let [savedText, saves, isSaving, previews, typing, marked] = [area.defaultValue, 0, false, 0, 0, marks()];
  const isDirty = () => area.value !== savedText;
  const frame = /** @type {HTMLElement} */ (byId("frame"));
  const draw = () => (highlight(sheet, area.value, marked), number(sheet, frame));
  frame.addEventListener("scroll", () => number(sheet, frame));
  new ResizeObserver(() => number(sheet, frame)).observe(frame);

  /** Unsaved text outlasts Back, a reload and a restart, with the version that it started from. */
  function keepDraft() {
    byId("discard")?.setAttribute("hidden", "");
    if (!isDirty()) return sessionStorage.removeItem(withinPanel(form.action));
    sessionStorage.setItem(withinPanel(form.action), JSON.stringify({ text: area.value, version: version.value }));
  }

  /** @param {Element | null} preview */
  function showPreview(preview) {
    update("preview", preview);
    marked = marks();
    draw();
  }

  async function check() {
    const mine = ++previews;
    const fetched = await request("preview" + location.search, new URLSearchParams({ text: area.value }));
    if (fetched && mine === previews) showPreview(fetched.response.ok ? fetched.page.body : byId("notice", fetched.page));
  }

  /** @param {HTMLButtonElement | null} button */
  async function save(button) {
    const body = new URLSearchParams({ text: area.value, version: version.value });
    if (button?.name) body.set(button.name, button.value);
    isSaving = true;
    const fetched = await request(form.action, body);
    [isSaving, saves] = [false, saves + 1];
    const theirs = fetched?.response.ok && fieldsOf(fetched.page);
    if (fetched) update("notice", byId("notice", fetched.page));
    if (!fetched || !theirs) {
      // Ctrl-S works from anywhere on the page, and the reason is at its top.
      scrollTo(0, 0);
      return say("not_saved");
    }
    sessionStorage.removeItem(withinPanel(form.action));
    // If the file has changed again by now, the next save must still meet that change.
    savedText = body.get("text") ?? "";
    if (theirs.area.value === savedText) version.value = theirs.version.value;
    form.action = fetched.response.url;
    history.replaceState(null, "", form.action);
    all("[name=back]").forEach((back) => back.setAttribute("value", withinPanel(location.href)));
    update("title", byId("title", fetched.page));
    keepDraft();
    say(isDirty() ? "unsaved" : "saved");
  }

  /** Follows the file on disk, but never over unsaved text. @param {Document} page */
  function follow(page) {
    const theirs = fieldsOf(page);
    if (!theirs) return say("gone");
    if (theirs.version.value !== version.value) {
      if (isDirty()) return say("changed");
      savedText = area.value = theirs.area.value;
      version.value = theirs.version.value;
      say("updated");
    }
    if (isDirty()) check();
    else showPreview(byId("preview", page));
  }

  /** @param {number} index */
  function selectLine(index) {
    const lines = area.value.split("\n");
    const start = lines.slice(0, index).reduce((sum, line) => sum + line.length + 1, 0);
    area.focus({ preventScroll: true });
    area.setSelectionRange(start, start + (lines[index] ?? "").length);
    sheet.children[index]?.scrollIntoView({ block: "center" });
  }

  followers.push(() => {
    // What was fetched around a save may be older than the save.
    const savesBefore = saves;
    return (page) => !isSaving && saves === savesBefore && follow(page);
  });
  area.addEventListener("input", () => {
    draw();
    say(isDirty() ? "unsaved" : "");
    clearTimeout(typing);
    typing = setTimeout(() => (keepDraft(), check()), PAUSE_MS);
  });
  // An input method draws its own underlines, in the text area's colour.
  area.addEventListener("compositionstart", () => form.classList.add("composing"));
  area.addEventListener("compositionend", () => form.classList.remove("composing"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!isSaving) save(/** @type {HTMLButtonElement | null} */ (event.submitter));
  });
  document.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLElement)) return;
    if (target.dataset.line) selectLine(Number(target.dataset.line) - 1);
    if ("discard" in target.dataset) savedText = area.value;
  });
  document.addEventListener("keydown", (event) => {
    if (event.key?.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    form.requestSubmit();
  });
  addEventListener("beforeunload", (event) => isDirty() && event.preventDefault());
  addEventListener("pagehide", keepDraft);

  const draft = JSON.parse(sessionStorage.getItem(withinPanel(form.action)) ?? "null");
  area.value = draft?.text ?? savedText;
  if (isDirty()) {
    version.value = draft.version;
    say("restored");
    byId("discard")?.removeAttribute("hidden");
  }
  draw();
  form.classList.add("drawn");
  complete(area, sheet, /** @type {HTMLElement} */ (byId("completions")), JSON.parse(form.dataset.vocabulary ?? ""));
}

const [editor, drawing, ours] = [byId("editor"), byId("lines"), fieldsOf(document)];
if (editor instanceof HTMLFormElement && drawing && ours) edit(editor, drawing, ours);
else if (sessionStorage.getItem(withinPanel(location.href))) {
  // Its file can't be opened any more.
  const [title, text] = [document.createElement("h2"), document.createElement("pre")];
  [title.textContent, text.textContent] = [message("restored"), JSON.parse(sessionStorage.getItem(withinPanel(location.href)) ?? "").text];
  byId("notice")?.append(title, text);
}
