// Offers keys and their values while the frontmatter is typed.

import { partsOf, placeOf } from "./highlight.js";

/** @typedef {{ keys: string[], values: Record<string, string[]> }} Vocabulary */

const MOST = 50;

/** What could stand at the end of these lines, and how much of it is typed. @param {string[]} lines @param {Vocabulary} vocabulary */
function choices(lines, vocabulary) {
  const line = lines[lines.length - 1];
  if (partsOf(lines).at(-1) !== "frontmatter") return { typed: "", words: [] };
  const isKey = /^[\w-]*$/.test(line) && !line.startsWith("-");
  const typed = /[^\s,[\]"']*$/.exec(line)?.[0] ?? "";
  const key = lines.map((it) => /^([\w-]+):/.exec(it)?.[1]).filter(Boolean).at(-1) ?? "";
  const keys = vocabulary.keys.filter((name) => !lines.some((it) => it.startsWith(name + ":")));
  const offered = isKey ? keys.map((name) => name + ": ") : Object.hasOwn(vocabulary.values, key) ? vocabulary.values[key] : [];
  const position = (/** @type {string} */ word) => word.toLowerCase().indexOf(typed.toLowerCase());
  const words = offered.filter((word) => position(word) >= 0 && word !== typed);
  return { typed, words: words.sort((a, b) => Number(position(a) > 0) - Number(position(b) > 0)).slice(0, MOST) };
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
    const lines = area.value.slice(0, area.selectionStart).split("\n");
    const line = lines[lines.length - 1];
    ({ typed, words } = choices(lines, vocabulary));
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
