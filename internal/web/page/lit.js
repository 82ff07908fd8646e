// What the page uses of lit-html. That puts names and values into the page only as text.

export { live } from "./lit-html/directives/live.js";
export { repeat } from "./lit-html/directives/repeat.js";
export { html, nothing, render, svg } from "./lit-html/lit-html.js";
