// What the scripts share: finding elements, messages, and changing a page without disturbing its reader.

/** @param {string} id @param {Document} [page] */
export const byId = (id, page = document) => page.getElementById(id);

/** @param {string} selector @param {ParentNode} [within] @returns {HTMLElement[]} */
export const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));

/** @param {Response} response */
export const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

/** @type {Record<string, string>} */
const messages = JSON.parse(document.body.dataset.messages ?? "{}");

/** @param {string} key @param {string | number} [argument] */
export const message = (key, argument = "") => messages[key].replace("{0}", String(argument));

/** @param {Node} node */
const idOf = (node) => (node instanceof Element ? node.getAttribute("id") : null);

/** @param {HTMLSelectElement} select */
const isAsGiven = (select) => select.selectedIndex === Math.max(0, Array.from(select.options).findIndex((it) => it.defaultSelected));

/** @param {Element} ours @param {Element} theirs */
function copyAttributes(ours, theirs) {
  const isUntouched = ours instanceof HTMLInputElement && ours.value === ours.defaultValue;
  // Whether a part is unfolded is the reader's choice.
  const names = [...ours.getAttributeNames(), ...theirs.getAttributeNames()].filter((name) => name !== "open");
  for (const name of names) {
    const value = theirs.getAttribute(name);
    if (value === null) ours.removeAttribute(name);
    else if (value !== ours.getAttribute(name)) ours.setAttribute(name, value);
  }
  if (isUntouched && ours.value !== ours.defaultValue) ours.value = ours.defaultValue;
}

/**
 * Makes the content of `ours` that of `theirs`. An element with an id stays itself, and so keeps its focus and its input.
 * @param {Element} ours @param {Element} theirs
 */
function morph(ours, theirs) {
  const wanted = new Set(Array.from(theirs.childNodes, idOf));
  const named = new Map(Array.from(ours.children, (child) => [idOf(child), child]));
  for (const [id, child] of named) if (id && !wanted.has(id)) child.remove();
  let next = ours.firstChild;
  for (const their of Array.from(theirs.childNodes)) {
    const id = idOf(their);
    const our = id ? named.get(id) : next?.nodeName === their.nodeName && !idOf(next) ? next : null;
    // What has no id makes way, so that what has one needn't move.
    while (id && our && next && next !== our && !idOf(next)) {
      const passed = next;
      next = next.nextSibling;
      passed.remove();
    }
    if (our && our === next) next = next.nextSibling;
    else ours.insertBefore(our ?? their, next);
    if (!our || our.isEqualNode(their)) continue;
    if (!(our instanceof Element && their instanceof Element)) our.nodeValue = their.nodeValue;
    else if (!our.hasAttribute("data-fixed")) {
      const choice = our instanceof HTMLSelectElement && !isAsGiven(our) ? our.value : null;
      copyAttributes(our, their);
      morph(our, their);
      if (our instanceof HTMLSelectElement && choice !== null) our.value = choice;
    }
  }
  while (next) {
    const surplus = next;
    next = next.nextSibling;
    surplus.remove();
  }
}

/** Gives a part of this page the content of `theirs`. @param {string} id @param {Element | null} theirs */
export function update(id, theirs) {
  const [ours, focused] = [byId(id), document.activeElement];
  if (!ours || !theirs) return;
  morph(ours, theirs);
  // An element loses its focus when it moves.
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
}
