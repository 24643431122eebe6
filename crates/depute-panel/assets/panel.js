// Every page is links and forms. The scripts add live updates, confirmations, the filter and the editor.

import { all, byId, message } from "./dom.js";
import "./editor.js";
import "./forms.js";

const box = /** @type {HTMLInputElement | null} */ (byId("filter"));

/** @param {string} text */
const folded = (text) => text.normalize("NFKC").toLowerCase();

function filter() {
  if (!box) return;
  const [words, cards] = [folded(box.value).split(/\s+/), all(".card")];
  for (const card of cards) {
    const text = folded(card.dataset.search ?? "");
    card.hidden = !words.every((word) => text.includes(word));
  }
  byId("no-match")?.toggleAttribute("hidden", cards.some((card) => !card.hidden));
}

function showWaits() {
  for (const wait of all("[data-since]")) {
    wait.textContent = message("seconds", Math.max(0, Math.floor((Date.now() - Number(wait.dataset.since)) / 1000)));
  }
}

// The address names the project itself from now on, whatever it was opened by, and no longer holds the token.
const here = byId("main")?.dataset.here;
if (here) history.replaceState(history.state, "", here);

box?.addEventListener("input", filter);
// Back puts the filter's text back just before this.
addEventListener("pageshow", () => setTimeout(filter));
document.addEventListener("shown", () => (filter(), showWaits()));
showWaits();
setInterval(showWaits, 500);
