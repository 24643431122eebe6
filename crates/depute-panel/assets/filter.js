// Filters the agents' cards. Those that match by name come first.

import { all, byId } from "./dom.js";

const box = /** @type {HTMLInputElement | null} */ (byId("filter"));

/** @param {string} text */
const folded = (text) => text.normalize("NFKC").toLowerCase();

/** How well a name fits the words, from 0 for the best. @param {string} name @param {string[]} words */
function rank(name, words) {
  const parts = name.split(/[^\p{L}\p{N}]+/u);
  const tests = [
    () => name === words.join(" "),
    () => words.every((word) => parts.includes(word)),
    () => words.every((word) => parts.some((part) => part.startsWith(word))),
    () => words.every((word) => name.includes(word)),
    () => words.some((word) => name.includes(word)),
    () => true,
  ];
  return tests.findIndex((fits) => fits());
}

function filter() {
  if (!box) return;
  const words = folded(box.value).split(/\s+/).filter(Boolean);
  const cards = all(".card");
  for (const card of cards) {
    const text = folded(card.dataset.search ?? "");
    card.hidden = !words.every((word) => text.includes(word));
    // The cards keep their places in the document, so that none loses its focus.
    card.style.order = String(rank(folded(card.dataset.name ?? ""), words));
  }
  byId("no-match")?.toggleAttribute("hidden", cards.some((card) => !card.hidden));
}

box?.addEventListener("input", filter);
// Back puts the filter's text back just before this.
addEventListener("pageshow", () => setTimeout(filter));
document.addEventListener("shown", filter);
