// Requests to binwake, and the login that they carry.
//
// The session's key is in localStorage, which belongs to one port. A cookie would go to every port of the host.

const item = "binwake.session";

/** A request that binwake has refused for want of a login. */
export class LoginError extends Error {}

/**
 * @param {string} path
 * @param {string} [body] JSON to post
 * @param {?string} key
 */
export async function call(path, body, key = localStorage.getItem(item)) {
  const headers = new Headers(key ? { Authorization: `Bearer ${key}` } : {});
  if (body) headers.set("Content-Type", "application/json");
  const response = await fetch(new URL(path, location.origin + location.pathname), { method: body ? "POST" : "GET", headers, body });
  const text = await response.text();
  if (response.ok) return text;
  const message = text.startsWith("{") ? JSON.parse(text).message : text;
  if (response.status !== 401) throw new Error(message);
  // The key of an earlier run would keep the browser from sending http.token.
  if (key === localStorage.getItem(item)) localStorage.removeItem(item);
  throw new LoginError(message);
}

/** @param {string} key the secret, or the key in the link that binwake run prints */
export async function logIn(key) {
  localStorage.setItem(item, JSON.parse(await call("api/session", undefined, key)));
}
