// Builds elements from text, never from markup, and brings the page up to date in place.

/** @typedef {Node | string | false | undefined | Child[]} Child */
/** @typedef {Record<string, string | number>} Attributes */
/** @typedef {(tag: string, attributes?: Attributes, ...children: Child[]) => Element} Builder */

export const html = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

/** @type {(namespace: string) => Builder} */
function builder(namespace) {
  return (tag, attributes = {}, ...children) => {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
    for (const child of children.flat(Infinity)) {
      if (child) element.append(typeof child === "string" ? spellOut(child) : child);
    }
    return element;
  };
}

/**
 * Shows the characters that would otherwise hide or reorder the text around them.
 * @param {string} text
 */
function spellOut(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * Makes an element's content like the model's. A node that stays is neither
 * replaced nor moved, since either would cost it the focus and the selection.
 * Siblings that come and go are told apart by id or data-key.
 * @param {Element} element
 * @param {Element} model
 */
export function update(element, model) {
  const unused = Object.groupBy(element.childNodes, identity);
  const pairs = [...model.childNodes].map((wanted) => [wanted, unused[identity(wanted)]?.shift()]);
  for (const node of Object.values(unused).flat()) node.remove();

  let next = element.firstChild;
  for (const [wanted, kept] of pairs) {
    if (kept === next) next = next.nextSibling;
    else element.insertBefore(kept ?? wanted, next);

    if (kept instanceof Text) {
      updateText(kept, wanted.data);
    } else if (kept) {
      updateAttributes(kept, wanted);
      update(kept, wanted);
    }
  }
}

/** @param {Node} node */
function identity(node) {
  return node instanceof Element ? `${node.tagName} ${node.id} ${node.getAttribute("data-key")}` : node.nodeName;
}

/** @type {(element: Element, model: Element) => void} */
function updateAttributes(element, model) {
  for (const name of element.getAttributeNames()) {
    if (!model.hasAttribute(name)) element.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (element.getAttribute(name) !== value) element.setAttribute(name, value);
  }
}

/**
 * Replaces only what differs, so that an address stays selected beside a countdown.
 * @param {Text} node
 * @param {string} text
 */
function updateText(node, text) {
  const old = node.data;
  if (old === text) return;
  const shorter = Math.min(old.length, text.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && old[head] === text[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}
