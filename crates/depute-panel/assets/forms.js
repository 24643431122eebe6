// Sends forms without leaving the page, so that a failure loses no input and a reload repeats nothing.
// A question or a confirmation takes no answer until it could have been read.

import { all, byId, message, update } from "./dom.js";
import { refresh, request } from "./live.js";
import { clearSent } from "./typed.js";

const READING_MS = 800;
const ARMED_MS = 6000;

/** @type {WeakMap<Element, number>} */
const timers = new WeakMap();

/** Has a form take nothing until it has been left alone for a moment. @param {Element} form */
function hold(form) {
  /** @param {string | null} value */
  const set = (value) => all("button", form).forEach((button) => (button.ariaDisabled = value));
  set("true");
  clearTimeout(timers.get(form));
  timers.set(form, setTimeout(() => set(null), READING_MS));
}

/** @type {{ form: HTMLFormElement, disarm: () => void } | undefined} */
let armed;

/** @param {HTMLFormElement} form @param {HTMLElement} button */
function arm(form, button) {
  armed?.disarm();
  const [text, label, timer] = [button.textContent, button.ariaLabel, setTimeout(() => armed?.disarm(), ARMED_MS)];
  [button.textContent, button.ariaLabel] = [message("again"), `${label}: ${message("again")}`];
  button.dataset.otherLabel = text ?? "";
  form.classList.add("armed");
  hold(form);
  const disarm = () => {
    [button.textContent, button.ariaLabel, button.ariaDisabled, armed] = [text, label, null, undefined];
    button.dataset.otherLabel = message("again");
    form.classList.remove("armed");
    clearTimeout(timer);
  };
  armed = { form, disarm };
}

/** @type {WeakSet<Element>} */
const sending = new WeakSet();

/** @param {HTMLFormElement} form @param {HTMLElement | null} button */
async function send(form, button) {
  const body = new URLSearchParams(Array.from(new FormData(form, button), ([name, value]) => [name, String(value)]));
  if ("twice" in form.dataset) body.set("confirmed", "true");
  sending.add(form);
  const fetched = await request(form.getAttribute("action") ?? "", body);
  if (fetched?.response.ok) clearSent(form, body);
  if (fetched?.response.ok && fetched.response.redirected && fetched.response.url !== location.href.split("#")[0]) {
    location.assign(fetched.response.url);
    return;
  }
  // A message that has been sent is gone from its box, so the next one needn't wait.
  if (fetched?.response.ok && form.getAttribute("id") === "say") sending.delete(form);
  // The page is brought up to date first, since that takes away the notices about the run as it was.
  if (fetched) await refresh();
  sending.delete(form);
  if (!fetched) return;
  update("notice", byId("notice", fetched.page));
  if (byId("notice")?.children.length) byId("notice")?.scrollIntoView({ block: "center" });
}

document.addEventListener("submit", (event) => {
  const [form, button] = [/** @type {HTMLFormElement} */ (event.target), event.submitter];
  if (event.defaultPrevented || form.classList.contains("languages")) return;
  event.preventDefault();
  if (sending.has(form)) return;
  if (button?.ariaDisabled) return hold(form);
  if ("twice" in form.dataset && armed?.form !== form) return button && arm(form, button);
  armed?.disarm();
  send(form, button);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") armed?.disarm();
  const field = event.target instanceof HTMLTextAreaElement ? event.target : null;
  const isSendKey = event.key === "Enter" && (event.ctrlKey || event.metaKey) && !event.isComposing;
  if (isSendKey && field?.form?.getAttribute("id") === "say") field.form.requestSubmit();
  const form = event.target instanceof Element && event.target.closest(".question, .armed");
  if (form && event.repeat && event.key === "Enter") {
    event.preventDefault();
    hold(form);
  }
});

document.addEventListener("focusout", ({ target }) => target instanceof Node && armed?.form.contains(target) && armed.disarm());

function greetQuestions() {
  for (const form of all(".question").filter((it) => !timers.has(it))) {
    hold(form);
    form.scrollIntoView({ block: "start" });
  }
}

greetQuestions();
document.addEventListener("shown", greetQuestions);
// Nothing was read while the tab was away, and the click that brings the window back is no answer.
addEventListener("focus", () => all(".question").forEach(hold));
document.addEventListener("visibilitychange", () => all(".question").forEach(hold));
// A page that the browser kept has forms that were on their way.
addEventListener("pageshow", () => all("form").forEach((form) => sending.delete(form)));
