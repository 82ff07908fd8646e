// Starts and cancels the server's jobs. A request that it refuses is shown as a job that has failed.

/** @import { Job, Listed, Order } from "./types.js" */
import { asError, call, SilenceError } from "./api.js";
import { now, overview } from "./pipeline.js";

/** @type {Job[]} */
const refused = [];

/** The newest first. */
export function allJobs() {
  return [...refused, ...(overview.value?.jobs ?? [])].sort((a, b) => Date.parse(b.began) - Date.parse(a.began));
}

/**
 * The newest of some jobs, and those that were still going when it began.
 * @param {(job: Job) => boolean} wanted
 */
export function currentJobs(wanted) {
  const jobs = allJobs().filter(wanted);
  const began = Date.parse(jobs[0]?.began ?? "");
  return jobs.filter((job) => !job.ended || Date.parse(job.ended) >= began);
}

/**
 * Whether a table's status has since said otherwise than a job's result, which must then not stand beside it.
 * @param {Job} job
 * @param {Listed} row
 */
export function isOvertaken({ state, ended = "", action }, { sinks, problem }) {
  const isLater = (time = "") => Date.parse(time) > Date.parse(ended);
  const problems = [...sinks.flatMap((sink) => sink.problems), ...(problem ? [problem] : [])];
  if (state === "differs") return problems.length === 0 && sinks.some((sink) => isLater(sink.proven_equal));
  const vouches = state === "done" && (action === "verify" || action === "repair");
  return vouches && problems.some((each) => isLater(each.since));
}

/**
 * The current jobs of a table's own page, for one sink or for all. Those of its dead letters are shown with the letters.
 * @param {Listed} row
 * @param {string} sink
 */
export function tableJobs(row, sink) {
  const isOwn = (/** @type {Job} */ job) =>
    job.table === row.table && (job.sink ?? "") === sink && !/^(retry|discard)/.test(job.action);
  return currentJobs(isOwn).filter((job) => !isOvertaken(job, row));
}

/** Changes whenever a job ends, so that what it may have changed is read again. */
export function lastEnding() {
  return Math.max(0, ...allJobs().map((job) => (job.ended ? Date.parse(job.ended) : 0)));
}

/** @param {Order} order */
export const startJob = (order) => send(order, call("api/jobs", { method: "POST", body: order }));

/**
 * If the request fails, it is the cancellation that has failed. The job itself may be going on.
 * @param {Job} job
 */
export function cancelJob({ id, table, sink }) {
  return send({ action: "cancel", table, sink }, call(`api/jobs/${id}`, { method: "DELETE" }));
}

/**
 * @param {Order} order
 * @param {Promise<Job>} request
 */
async function send(order, request) {
  const job = await request.catch((thrown) => refuse(order, asError(thrown)));
  overview.refresh();
  return job.id;
}

/**
 * @param {Order} order
 * @param {Error} error
 */
function refuse(order, error) {
  const time = new Date(now()).toISOString();
  const line = error instanceof SilenceError ? `${error.message}; it may still be carried out` : error.message;
  /** @type {Job} */
  const job = {
    ...order,
    id: -1 - refused.length,
    state: "failed",
    began: time,
    ended: time,
    progress: { text: "", done: 0, total: 0 },
    cancellable: false,
    lines: [line],
    differing: 0,
  };
  refused.push(job);
  return job;
}
