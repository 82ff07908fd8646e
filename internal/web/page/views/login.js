import { asError, logIn } from "../api.js";
import { html } from "../lit.js";
import { overview } from "../pipeline.js";

let refusal = "";

/** @param {string} key */
async function enter(key) {
  refusal = await logIn(key).then(
    () => "",
    (thrown) => `That did not log you in: ${asError(thrown).message}`,
  );
  overview.refresh();
}

/** Logs in with the key in the link that binwake run prints, and takes that out of the address. */
export async function useLoginLink() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return;
  history.replaceState(null, "", location.pathname + location.search);
  await enter(key);
}

/** @param {SubmitEvent & {target: HTMLFormElement}} event */
function submit(event) {
  event.preventDefault();
  enter(`${new FormData(event.target).get("key")}`.trim());
  event.target.reset();
}

export function login() {
  return html`<form id="login" class="card" @submit=${submit}>
    <h1>Log in</h1>
    <p>
      Open the link that <code>binwake run</code> printed on its terminal, or paste the contents of <code>secret</code>
      in its <code>data_dir</code>. To look without changing anything, paste <code>http.read_token</code>. For the
      capture service, set <code>http.token</code>.
    </p>
    <p class="controls">
      <input id="password" name="key" type="password" aria-label="Secret" autocomplete="off" required>
      <button>Log in</button>
    </p>
    <p id="refusal" class="bad" role="alert">${refusal}</p>
  </form>`;
}
