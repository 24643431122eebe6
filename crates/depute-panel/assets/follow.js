// Keeps the end of a conversation in view while it grows, unless the reader has scrolled away from it.

import { all, byId } from "./dom.js";

/** The end counts as in view if it is at most this many pixels below the window. */
const SLACK = 80;

/** How far the end of the conversation lies below the window. */
function overhang() {
  const end = byId("forms");
  return end ? end.getBoundingClientRect().bottom - innerHeight : Infinity;
}

function scrollToEnd() {
  // A question is read from its start.
  if (overhang() > 0 && !document.querySelector(".question")) byId("forms")?.scrollIntoView({ block: "end" });
}

let isFollowing = false;
document.addEventListener("showing", () => (isFollowing = overhang() <= SLACK));
document.addEventListener("shown", () => isFollowing && scrollToEnd());

// A run of one finished task opens with its answer in view, and any other where it goes on.
if (document.querySelector("[data-going]") || all(".prompt").length > 1) scrollToEnd();
else byId("answer")?.scrollIntoView({ block: "nearest" });
