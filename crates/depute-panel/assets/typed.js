// Keeps what is typed in a page's forms through a reload, a change of language and a restart, until it has been sent.
// The editor keeps its own text, with the version of the file that it started from.

import { all, byId } from "./dom.js";

/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} Field */

const FIELDS = "form[id]:not(#editor) :is(input:not([type=hidden]), select, textarea)";
const page = byId("main")?.dataset.here;

/** @param {Field} field */
const keyOf = (field) => `typed ${page} ${field.form?.getAttribute("id")} ${field.name}`;

/** @param {ParentNode} within */
const fieldsIn = (within) => /** @type {Field[]} */ (all(FIELDS, within));

/**
 * Clears the fields of a form that has been sent. One that was typed in meanwhile keeps its text.
 * @param {HTMLFormElement} form @param {URLSearchParams} sent
 */
export function clearSent(form, sent) {
  const isAsSent = (/** @type {Field} */ field) => field.value === sent.get(field.name);
  const fields = fieldsIn(form);
  for (const field of fields.filter(isAsSent)) sessionStorage.removeItem(keyOf(field));
  if (fields.every(isAsSent)) form.reset();
}

document.addEventListener("input", ({ target }) => {
  if (!(target instanceof Element) || !target.matches(FIELDS)) return;
  const field = /** @type {Field} */ (target);
  sessionStorage.setItem(keyOf(field), field.value);
});

for (const field of fieldsIn(document)) {
  const text = sessionStorage.getItem(keyOf(field));
  if (text) field.value = text;
}
