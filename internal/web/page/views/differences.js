// The rows that a comparison has found to differ, a page at a time.

/** @import { DifferencePage, Job } from "../types.js" */
import { onLeave } from "../address.js";
import { call } from "../api.js";
import { Feed } from "../feed.js";
import { count } from "../format.js";
import { html, nothing } from "../lit.js";
import { redraw } from "../screen.js";
import { failure, pager } from "./widgets.js";

/** @type {Map<number, {page: number, feed: Feed<DifferencePage>}>} by the job's id */
const lists = new Map();
onLeave(() => lists.clear());

/** @param {Job} job */
export function differences({ id, differing }) {
  const list = lists.get(id) ?? { page: 1, feed: new Feed(Infinity) };
  lists.set(id, list);
  const path = `api/jobs/${id}/differences?page=${list.page}`;
  const found = list.feed.read(path, () => call(path));
  const turn = (/** @type {number} */ page) => {
    list.page = page;
    redraw();
  };
  if (!found) return failure(list.feed.error?.message);
  return html`<div class="differences">
    ${failure(list.feed.error?.message)} ${pager(found, "differences", turn)}
    ${differing > found.total ? html`<p>These are the first of ${count(differing)}. Repair takes all.</p>` : nothing}
    <ul>${found.differences.map((text) => html`<li><code>${text}</code></li>`)}</ul>
  </div>`;
}
