// Requests to binwake, and the login that they carry. Each has a time limit.
//
// The session's key is in localStorage, which belongs to one port. A cookie would go to every port of the host.

const item = "binwake.session";

/** A request that binwake has refused for want of a login. */
export class LoginError extends Error {}

/** A request for something that binwake does not have, or no longer has. */
export class MissingError extends Error {}

/** A request that binwake has not answered. It may still be carried out. */
export class SilenceError extends Error {}

/**
 * @template T
 * @param {string} path
 * @param {{method?: string, body?: object, seconds?: number, key?: ?string}} options
 * @returns {Promise<T>}
 */
export async function call(path, { method = "GET", body, seconds = 10, key = localStorage.getItem(item) } = {}) {
  const headers = new Headers(key ? { Authorization: `Bearer ${key}` } : {});
  if (body) headers.set("Content-Type", "application/json");
  // The page's own address may hold a password, and fetch takes none.
  const url = new URL(path, location.origin + location.pathname);
  const signal = AbortSignal.timeout(seconds * 1000);
  const { response, text } = await fetch(url, { method, headers, signal, body: body && JSON.stringify(body) })
    .then(async (response) => ({ response, text: await response.text() }))
    .catch(() => {
      throw new SilenceError(signal.aborted ? `binwake has not answered in ${seconds} s` : "binwake cannot be reached");
    });
  if (response.ok) return JSON.parse(text);
  const message = text.startsWith("{") ? JSON.parse(text).message : `the answer is ${response.status}`;
  if (response.status === 404) throw new MissingError(message);
  if (response.status !== 401) throw new Error(message);
  // The key of an earlier run would keep the browser from sending http.token.
  if (key === localStorage.getItem(item)) logOut();
  throw new LoginError(message);
}

/**
 * @param {string} path
 * @param {Record<string, string | number | undefined>} values of which the empty ones are left out
 */
export function withQuery(path, values) {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== "");
  return `${path}?${new URLSearchParams(given.map(([name, value]) => [name, `${value}`]))}`;
}

/** @param {string} key the secret, http.read_token, or the key in the link that binwake run prints */
export async function logIn(key) {
  localStorage.setItem(item, await call("api/session", { key }));
}

export const hasSession = () => localStorage.getItem(item) !== null;

export function logOut() {
  localStorage.removeItem(item);
}

/** @param {unknown} thrown */
export const asError = (thrown) => (thrown instanceof Error ? thrown : new Error(`${thrown}`));
