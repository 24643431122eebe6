// Draws the editor's text beneath its text area, in colour, with line numbers and the diagnostics' marks.

/** @typedef {{ source: string, from: number, to: number, tone: string }} Mark */

/** For each part of a file, what its patterns' groups are called. Colours only, since a bold letter may be wider. */
const PATTERNS = {
  fence: /(?<quiet>.+)/g,
  frontmatter: /(?<quiet>(?:^|\s)#.*)|(?<key>^\s*[\w-]+(?=\s*:))|(?<string>"[^"]*"|(?<!\w)'[^']*')|(?<mark>^\s*-\s|[[\],{}])/g,
  code: /(?<string>.+)/g,
  body: /(?<key>^#{1,6}\s.*)|(?<string>`[^`]+`)|(?<mark>^\s*(?:[-*+>]|\d+\.)\s|\*\*[^*]+\*\*)|(?<link>\[[^[\]]*\]\([^()]*\))/g,
};
/** @typedef {keyof typeof PATTERNS} Part */

/** A longer line is left plain, so that no pattern is slow. */
const LONGEST = 2000;

/** The part of the file that each line is in. @param {string[]} lines @returns {Part[]} */
export function partsOf(lines) {
  /** @type {Part | "start"} */
  let part = "start";
  return lines.map((line) => {
    const isFence = /^\s*-{3,}\s*$/.test(line);
    if (part === "start" && isFence) return (part = "frontmatter"), "fence";
    if (part === "start" && !line.trim()) return "body";
    if (part === "frontmatter") return isFence && line[0] === "-" ? ((part = "body"), "fence") : part;
    const isCodeFence = /^\s*(```|~~~)/.test(line);
    part = isCodeFence === (part === "code") ? "body" : "code";
    return isCodeFence ? "fence" : part;
  });
}

/** @param {string} text @param {Part} part @param {Mark | undefined} mark */
function draw(text, part, mark) {
  const tokens = Array.from(text.length > LONGEST ? [] : text.matchAll(PATTERNS[part]), (found) => ({
    from: found.index,
    to: found.index + found[0].length,
    tone: "t-" + Object.entries(found.groups ?? {}).find(([, value]) => value !== undefined)?.[0],
  }));
  const spans = mark ? [...tokens, mark] : tokens;
  const cuts = [...new Set([0, text.length, ...spans.flatMap(({ from, to }) => [from, to])])].sort((a, b) => a - b);
  const line = document.createElement("div");
  line.className = mark?.tone.replace("marked", "flagged") ?? "";
  cuts.slice(1).forEach((to, index) => {
    const piece = line.appendChild(document.createElement("span"));
    piece.textContent = text.slice(cuts[index], to);
    piece.className = spans.filter((span) => span.from < to && to <= span.to).map((span) => span.tone).join(" ");
  });
  return line;
}

/** What each drawn line was made from. @type {string[]} */
let drawn = [];

/** Draws only the lines that differ from last time. @param {HTMLElement} sheet @param {string} text @param {Map<number, Mark>} marks */
export function highlight(sheet, text, marks) {
  const lines = text.split("\n");
  const parts = partsOf(lines);
  /** A mark lapses once its line is edited. @param {number} index */
  const markOf = (index) => (marks.get(index)?.source === lines[index] ? marks.get(index) : undefined);
  const wanted = lines.map((line, index) => `${parts[index]} ${JSON.stringify(markOf(index))} ${line}`);
  let [start, end] = [0, 0];
  const shorter = Math.min(wanted.length, drawn.length);
  while (start < shorter && wanted[start] === drawn[start]) start += 1;
  while (start + end < shorter && wanted.at(-1 - end) === drawn.at(-1 - end)) end += 1;
  const old = Array.from(sheet.children);
  const fresh = document.createDocumentFragment();
  for (let index = start; index < lines.length - end; index += 1) fresh.append(draw(lines[index], parts[index], markOf(index)));
  sheet.insertBefore(fresh, old[old.length - end] ?? null);
  old.slice(start, old.length - end).forEach((line) => line.remove());
  drawn = wanted;
}

/** Numbers only the lines in view, since numbering all anew makes each Enter slow. @param {HTMLElement} sheet @param {HTMLElement} frame */
export function number(sheet, frame) {
  const lines = /** @type {HTMLElement[]} */ (Array.from(sheet.children));
  /** The first line that starts below this height. @param {number} height */
  function below(height) {
    let [low, high] = [0, lines.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (lines[middle].offsetTop > height) high = middle;
      else low = middle + 1;
    }
    return low;
  }
  const [first, end] = [below(frame.scrollTop - frame.clientHeight) - 1, below(frame.scrollTop + 2 * frame.clientHeight)];
  lines.forEach((line, index) => {
    if (index < first || index >= end) line.removeAttribute("data-number");
    else if (line.dataset.number !== String(index + 1)) line.dataset.number = String(index + 1);
  });
}

/** Where a character of a drawn line is on the screen. @param {Element} line @param {number} column */
export function placeOf(line, column) {
  for (const { firstChild: text } of line.children) {
    const length = text?.nodeValue?.length ?? 0;
    if (text && column <= length) {
      const range = new Range();
      range.setStart(text, column);
      return range.getClientRects()[0] ?? line.getBoundingClientRect();
    }
    column -= length;
  }
  return line.getBoundingClientRect();
}
