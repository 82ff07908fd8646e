import { asError, MissingError } from "./api.js";
import { redraw } from "./screen.js";

/**
 * An answer of the server that is kept fresh for as long as a view reads it.
 * @template T
 */
export class Feed {
  /** @type {T | undefined} */
  value;
  /** @type {Error | undefined} */
  error;
  /** When the value came. */
  answered = 0;
  #interval;
  #question = "";
  #due = 0;
  /** Counts the requests, so that the answer to an outdated one is dropped. */
  #request = 0;

  /** @param {number} seconds how long it rests after an answer */
  constructor(seconds) {
    this.#interval = seconds * 1000;
  }

  /**
   * Returns the last value. It asks for another if one is due, or if the question has changed.
   * @param {string} question
   * @param {() => Promise<T>} load
   */
  read(question, load) {
    if (question !== this.#question || Date.now() >= this.#due) {
      this.#question = question;
      this.#ask(load);
    }
    return this.value;
  }

  /** Has the next read ask again. */
  refresh() {
    this.#request++;
    this.#due = 0;
    redraw();
  }

  clear() {
    this.value = undefined;
    this.error = undefined;
    this.refresh();
  }

  /** @param {() => Promise<T>} load */
  async #ask(load) {
    const request = ++this.#request;
    this.#due = Infinity;
    const outcome = await load().then(
      (value) => ({ value, error: undefined, answered: Date.now() }),
      (thrown) => ({ error: asError(thrown) }),
    );
    if (request !== this.#request) return;
    Object.assign(this, outcome);
    // After another error the last value is the best that is known, but what has gone must not be shown.
    if (outcome.error instanceof MissingError) this.value = undefined;
    this.#due = Date.now() + (outcome.error ? Math.min(this.#interval, 3000) : this.#interval);
    redraw();
  }
}
