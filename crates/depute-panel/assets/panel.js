// Every page is links and forms. The scripts add live updates, confirmations, the filter and the editor.

import { all, byId, message } from "./dom.js";
import "./editor.js";
import "./filter.js";
import "./follow.js";
import "./forms.js";

function showWaits() {
  for (const wait of all("[data-since]")) {
    wait.textContent = message("seconds", Math.max(0, Math.floor((Date.now() - Number(wait.dataset.since)) / 1000)));
  }
}

// The address names the project itself from now on, whatever it was opened by, and no longer holds the token.
const here = byId("main")?.dataset.here;
if (here) history.replaceState(history.state, "", here);

document.addEventListener("shown", showWaits);
showWaits();
setInterval(showWaits, 500);
