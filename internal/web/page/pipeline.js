// The overview that every page shows, and whether it can still be believed.

/** @import { Overview } from "./types.js" */
import { call } from "./api.js";
import { Feed } from "./feed.js";

/** How long binwake has to answer, and how old its last answer may be, in seconds. */
const answerLimit = 3;
const ageLimit = 5;

/** @type {Feed<Overview>} */
export const overview = new Feed(0.8);
let lookWanted = false;

export function readOverview() {
  return overview.read("overview", () => {
    const path = lookWanted ? "api/overview?fresh" : "api/overview";
    lookWanted = false;
    return call(path, { seconds: answerLimit });
  });
}

/** Has binwake take a status now. */
export function lookNow() {
  lookWanted = true;
  overview.refresh();
}

/** Why binwake itself is not heard from, or nothing. A computer that has slept has no failed request to go by. */
export function silence() {
  if (overview.error) return overview.error.message;
  return overview.value && Date.now() - overview.answered > ageLimit * 1000 ? "binwake has not answered lately" : "";
}

/** Why what is shown may no longer be true, or nothing. */
export const doubt = () => silence() || overview.value?.doubt || "";

/** The time by binwake's clock, which may not be the browser's. */
export function now() {
  return overview.value ? Date.parse(overview.value.now) + Date.now() - overview.answered : Date.now();
}
