// Everything on the page is built here from nodes and text, and never from markup.

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 * @param {...(Node|string)} children
 */
export function el(tag, attributes, ...children) {
  const drawn = ["svg", "polyline", "polygon"].includes(tag);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

/**
 * @param {string} text
 * @param {() => void} onClick
 * @param {Record<string, string>} attributes
 */
export function button(text, onClick, attributes = {}) {
  const node = el("button", attributes, text);
  node.addEventListener("click", onClick);
  return node;
}

/**
 * Gives a node these children, but keeps those that are the same, and with them focus and selection.
 * @param {Node & ParentNode} parent
 * @param {Node[]} children
 */
export function patch(parent, children) {
  if (parent.childNodes.length !== children.length) return parent.replaceChildren(...children);
  children.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (old.isEqualNode(child)) return;
    if (old instanceof HTMLTableRowElement && child instanceof HTMLTableRowElement) patch(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
}

/** @param {number} n */
export const count = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

/**
 * @param {string} id
 * @param {{time: number, value: number}[]} points
 */
export function plot(id, points) {
  const first = points[0].time, last = points[points.length - 1].time;
  const top = Math.max(1, ...points.map((p) => p.value));
  const line = points.map((p) => `${(100 * (p.time - first)) / Math.max(1, last - first)},${99 - (96 * p.value) / top}`).join(" ");
  const clock = (/** @type {number} */ time) => el("span", {}, new Date(time).toLocaleTimeString("en-GB"));
  byId(id).replaceChildren(
    el("p", {}, count(top)),
    el("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${id} over time` },
      el("polygon", { points: `0,100 ${line} 100,100` }), el("polyline", { points: line })),
    el("p", {}, clock(first), clock(last)),
  );
}
