// Offers keys and their values while the frontmatter is typed.

import { partsOf, placeOf } from "./highlight.js";

/** @typedef {{ keys: string[], values: Record<string, string[]> }} Vocabulary */

const MOST = 50;

/** The key that a line starts a field with, if it does. @param {string} line */
const keyOf = (line) => /^([\w-]+):/.exec(line)?.[1];

/** The values that the field around line `index` has already. @param {string[]} lines @param {number} index */
function valuesAround(lines, index) {
  const start = lines.slice(0, index + 1).map(keyOf).map(Boolean).lastIndexOf(true);
  const next = lines.findIndex((line, at) => at > index && keyOf(line));
  const text = lines.slice(Math.max(start, 0), next < 0 ? undefined : next).join("\n");
  return text.replace(/^[\w-]+:/, "").split(/[\s,[\]"']+/);
}

/**
 * What could stand at the caret, best first, and how much of it is typed.
 * @param {string} before The text before the caret. @param {string} after @param {Vocabulary} vocabulary
 */
function choices(before, after, vocabulary) {
  const linesBefore = before.split("\n");
  const index = linesBefore.length - 1;
  const line = linesBefore[index];
  if (partsOf(linesBefore).at(-1) !== "frontmatter") return { typed: "", words: [] };
  const typed = /[^\s,[\]"']*$/.exec(line)?.[0] ?? "";

  // What is being typed doesn't count as present.
  const allLines = (before.slice(0, before.length - typed.length) + after).split("\n");
  const parts = partsOf(allLines);
  const frontmatter = allLines.map((it, at) => (parts[at] === "frontmatter" ? it : ""));
  const key = linesBefore.map(keyOf).filter(Boolean).at(-1) ?? "";
  let offered = /** @type {string[]} */ ([]);
  if (/^[\w-]*$/.test(line) && !line.startsWith("-")) {
    const present = frontmatter.map(keyOf);
    offered = vocabulary.keys.filter((name) => !present.includes(name)).map((name) => name + ": ");
  } else if (Object.hasOwn(vocabulary.values, key)) {
    const present = valuesAround(frontmatter, index);
    offered = vocabulary.values[key].filter((value) => !present.includes(value));
  }

  /** An exact match comes first, and then those that start with what is typed. @param {string} word */
  function rank(word) {
    const [wanted, found] = [typed.toLowerCase(), word.toLowerCase()];
    return [found.replace(/: $/, "") === wanted, found.startsWith(wanted), found.includes(wanted)].indexOf(true);
  }
  const words = offered.filter((word) => rank(word) >= 0).sort((a, b) => rank(a) - rank(b));
  const isComplete = words.length === 1 && words[0] === typed;
  return { typed, words: isComplete ? [] : words.slice(0, MOST) };
}

/** @param {HTMLTextAreaElement} area @param {HTMLElement} sheet @param {HTMLElement} list @param {Vocabulary} vocabulary */
export function complete(area, sheet, list, vocabulary) {
  let [typed, words, chosen] = ["", /** @type {string[]} */ ([]), -1];

  function close() {
    list.hidden = true;
    area.removeAttribute("aria-activedescendant");
  }

  /** @param {boolean} isAsked */
  function open(isAsked) {
    const before = area.value.slice(0, area.selectionStart);
    const lines = before.split("\n");
    const line = lines[lines.length - 1];
    ({ typed, words } = choices(before, area.value.slice(area.selectionStart), vocabulary));
    chosen = -1;
    close();
    const [isMidWord, isAtValue] = [/[^\s,\]"']/.test(area.value.charAt(area.selectionStart)), /(?:[:,-] |\[)$/.test(line)];
    if (!words.length || isMidWord || !(isAsked || typed || isAtValue)) return;
    const options = words.map((word, index) =>
      Object.assign(document.createElement("li"), { id: `completion-${index}`, role: "option", textContent: word }),
    );
    list.replaceChildren(...options);
    list.hidden = false;
    const [place, origin] = [placeOf(sheet.children[lines.length - 1], line.length - typed.length), sheet.getBoundingClientRect()];
    list.style.top = `${place.bottom - origin.top + 2}px`;
    list.style.left = `${Math.max(0, Math.min(place.left - origin.left, origin.width - list.offsetWidth))}px`;
  }

  /** @param {number} step */
  function move(step) {
    chosen = (Math.max(chosen, step < 0 ? 0 : -1) + step + words.length) % words.length;
    Array.from(list.children).forEach((option, index) => (option.ariaSelected = String(index === chosen)));
    list.children[chosen].scrollIntoView({ block: "nearest" });
    area.setAttribute("aria-activedescendant", list.children[chosen].id);
  }

  /** @param {string} word */
  function take(word) {
    area.setSelectionRange(area.selectionStart - typed.length, area.selectionStart);
    // No newer call keeps the browser's undo.
    document.execCommand("insertText", false, word);
    if (!word.endsWith(" ")) close();
  }

  area.addEventListener("input", (event) => {
    const { inputType, data } = /** @type {InputEvent} */ (event);
    const isTyped = (inputType === "insertText" && !data?.includes("\n")) || (inputType === "deleteContentBackward" && !list.hidden);
    if (isTyped) open(false);
    else close();
  });

  area.addEventListener("keydown", (event) => {
    // These keys belong to the input method while it composes.
    if (event.isComposing || event.keyCode === 229) return;
    if (event.ctrlKey && event.key === " ") open(true);
    else if (list.hidden) return;
    else if (event.key === "ArrowDown" || event.key === "ArrowUp") move(event.key === "ArrowDown" ? 1 : -1);
    else if ((event.key === "Tab" && !event.shiftKey) || (event.key === "Enter" && chosen >= 0)) take(words[Math.max(chosen, 0)]);
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  });

  area.addEventListener("keyup", ({ key }) => /^(ArrowLeft|ArrowRight|Home|End|Page)/.test(key) && close());
  area.addEventListener("blur", close);
  area.addEventListener("pointerdown", close);
  list.addEventListener("mousedown", (event) => {
    event.preventDefault();
    if (event.target instanceof HTMLLIElement) take(event.target.textContent ?? "");
  });
}
