// The one modal dialog. The browser keeps the focus inside it, and gives it back afterwards.

/** @import { Order, View } from "../types.js" */
import { onLeave } from "../address.js";
import { startJob } from "../jobs.js";
import { html, nothing } from "../lit.js";
import { draw } from "../screen.js";
import { action } from "./widgets.js";

/** @typedef {{title: string, body: () => View, verb: () => string, order: () => Order}} Question */

/** @type {Question | undefined} */
let question;
onLeave(close);

/** @param {Question} asked */
export function ask(asked) {
  question = asked;
  draw();
  document.querySelector("dialog")?.showModal();
}

function close() {
  document.querySelector("dialog")?.close();
  question = undefined;
}

function agree() {
  if (question) startJob(question.order());
  close();
}

/** @param {{target: HTMLDialogElement}} event comes a moment later, when another question may have been asked */
function closed({ target }) {
  if (!target.open) question = undefined;
}

/** @param {Question} asked */
function contents({ title, body, verb }) {
  return html`
    <h2 id="question">${title}</h2>
    ${body()}
    <p class="controls">
      <button type="button" autofocus @click=${close}>Back</button>
      ${action(verb(), agree, { tone: "agree" })}
    </p>
  `;
}

export function dialog() {
  return html`<dialog tabindex="-1" aria-labelledby="question" @close=${closed}>
    ${question ? contents(question) : nothing}
  </dialog>`;
}
