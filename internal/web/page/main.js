// Data flows one way: feeds hold the server's answers, views turn those into the page, and actions go to the server.

/** @import { Overview, View } from "./types.js" */
import { parameter } from "./address.js";
import { LoginError } from "./api.js";
import { html } from "./lit.js";
import { doubt, overview, readOverview } from "./pipeline.js";
import { mount, redraw } from "./screen.js";
import { dialog } from "./views/dialog.js";
import { header, health } from "./views/header.js";
import { deadLetters } from "./views/letters.js";
import { login, useLoginLink } from "./views/login.js";
import { overviewPage } from "./views/overview.js";
import { tablePage } from "./views/table.js";

/** Ages are redrawn, and feeds that are due are read, this often. */
const tickMilliseconds = 250;

/** @returns {View} */
function app() {
  const answer = readOverview();
  const loggedOut = overview.error instanceof LoginError;
  const shown = loggedOut ? undefined : answer;
  document.title = [health(), parameter("table"), shown?.name, "binwake"].filter(Boolean).join(" · ");
  return html`
    ${header(shown)}
    <main tabindex="-1" class=${shown ? certainty(shown) : ""}>${loggedOut ? login() : page(shown)}</main>
    ${shown && dialog()}
  `;
}

/** @param {Overview} answer */
function certainty({ summary }) {
  if (doubt()) return "doubted";
  return summary?.capture.problem ? "unfed" : "";
}

/** @param {Overview} [answer] */
function page(answer) {
  if (!answer?.summary) return html`<h1>Waiting for the first status</h1>`;
  const pipeline = { ...answer, summary: answer.summary };
  if (parameter("table")) return tablePage(pipeline, parameter("table"));
  if (parameter("view") === "dead-letters") return deadLetters(pipeline, "", pipeline.summary.dead_letters);
  return overviewPage(pipeline);
}

/** @type {?Element} the button or link on which the last click began */
let pressed = null;

/**
 * The second half of a double click would land on whatever the first has brought up, such as a confirmation.
 * @param {MouseEvent} event
 */
function ignoreStrayClick(event) {
  const control = event.target instanceof Element ? event.target.closest("button, a") : null;
  if (event.type === "mousedown" && event.detail === 1) pressed = control;
  if (event.detail > 1 && pressed && control !== pressed) {
    event.preventDefault();
    event.stopPropagation();
  }
}

addEventListener("mousedown", ignoreStrayClick, { capture: true });
addEventListener("click", ignoreStrayClick, { capture: true });
addEventListener("hashchange", useLoginLink);
await useLoginLink();
mount(app);
setInterval(redraw, tickMilliseconds);
