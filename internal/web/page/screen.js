// Draws the whole page from its state, whenever that changes. Drawing never takes the focus away.

/** @import { View } from "./types.js" */
import { html, nothing, render } from "./lit.js";

/** @type {() => View} */
let view = () => nothing;
let due = false;

/** @param {() => View} page */
export function mount(page) {
  view = page;
  draw();
}

/** Draws once the present work has ended, however often it is called. */
export function redraw() {
  if (!due) queueMicrotask(draw);
  due = true;
}

export function draw() {
  due = false;
  const fallbacks = focusedAndAround();
  try {
    render(view(), document.body);
  } catch (thrown) {
    showFault(thrown);
    throw thrown;
  }
  if (document.activeElement === document.body) {
    fallbacks.find((element) => element.isConnected)?.focus({ preventScroll: true });
  }
}

/**
 * What was drawn last would otherwise stay, and might say "healthy" for ever.
 * @param {unknown} thrown
 */
function showFault(thrown) {
  document.title = "out of date · binwake";
  const notice = html`<main>
    <h1>This page is out of date</h1>
    <p id="fault" class="box bad" role="alert">It cannot be drawn: ${`${thrown}`}. Reload it, or run binwake status.</p>
  </main>`;
  render(notice, document.body);
}

/** The focused element, and then those around it that can take its place if it goes. */
function focusedAndAround() {
  const found = [];
  let element = document.activeElement;
  while (element instanceof HTMLElement && element !== document.body) {
    found.push(element);
    element = element.parentElement?.closest("[tabindex]") ?? null;
  }
  return found;
}
