// The address says which page is shown, and how its list is searched, sorted and paged. So each can be linked to.

import { withQuery } from "./api.js";
import { draw } from "./screen.js";

/** @type {(() => void)[]} */
const leavers = [];
let shownPage = page();

/** @param {string} name */
export function parameter(name) {
  return new URLSearchParams(location.search).get(name) ?? "";
}

function page() {
  return `${parameter("table")}\n${parameter("view")}`;
}

/** @param {Record<string, string | number | undefined>} values */
export const addressOf = (values) => withQuery("./", values).replace(/\?$/, "");

/** @param {string} table */
export const tableAddress = (table) => addressOf({ table });

/**
 * Changes some parameters of this page, with no new entry in the browser's history.
 * @param {Record<string, string | number>} values
 */
export function amend(values) {
  const present = Object.fromEntries(new URLSearchParams(location.search));
  history.replaceState(null, "", addressOf({ ...present, ...values }));
  draw();
}

/** @param {() => void} forget drops what a view has kept, when another page is shown */
export function onLeave(forget) {
  leavers.push(forget);
}

function show() {
  const left = shownPage !== page();
  shownPage = page();
  for (const forget of left ? leavers : []) forget();
  draw();
}

/** @param {MouseEvent} event */
function followLink(event) {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const modified = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!link || link.download || modified) return;
  event.preventDefault();
  const href = link.getAttribute("href") ?? "";
  if (!href.startsWith("#")) history.pushState(null, "", href.replace(/#.*/, ""));
  show();
  if (!link.hash) scrollTo(0, 0);
  const target = document.querySelector(link.hash || "main");
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
  if (link.hash) target?.scrollIntoView();
}

addEventListener("click", followLink);
addEventListener("popstate", show);
