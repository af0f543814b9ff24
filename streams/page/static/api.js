// Asking the API. The token stays in this tab's storage, and travels only in a header.
import { instant, query } from "./location.js";
import { useEffect, useState } from "./ui.js";

const PATIENCE_MS = 40_000;
const LIVE_MS = 3000;
const PAST_MS = 15_000;

export const token = () => sessionStorage.getItem("token");

export function signIn(text) {
  if (text) sessionStorage.setItem("token", text);
  else sessionStorage.removeItem("token");
  location.reload();
}

async function request(path, parameters, signal) {
  const resolved = { ...parameters };
  for (const name of ["since", "until", "at"]) {
    if (typeof resolved[name] === "string") resolved[name] = String(instant(resolved[name]));
  }
  // A URL that was opened with a password in it cannot be the base of a request.
  const url = new URL(`api/v1/${path}${query(resolved)}`, location.origin + location.pathname);
  const headers = token() ? { Authorization: `Bearer ${token()}` } : {};
  const response = await fetch(url, { headers, signal }).catch(() => null);
  if (response?.ok) return response;
  const refusal = await response?.json().catch(() => null);
  const fallback = response ? `the server answered ${response.status}` : "the kubefold server does not answer";
  throw Object.assign(new Error(refusal?.error ?? fallback), { status: response?.status });
}

/**
 * Asks now, and again and again. Gives { data, error, time, busy, overdue }, where `time` is when `data` came.
 * After a failure the last data is kept, unless it answered another question or may no longer be seen.
 */
export function useApi(path, parameters = {}) {
  const key = path && path + query(parameters);
  const every = /^(live\/|status)/.test(path) ? LIVE_MS : PAST_MS;
  const [state, setState] = useState({});
  useEffect(() => {
    if (!key) return setState({});
    const stopped = new AbortController();
    let timer;
    async function ask() {
      let delay = every;
      try {
        const signal = AbortSignal.any([stopped.signal, AbortSignal.timeout(PATIENCE_MS)]);
        const data = await (await request(path, parameters, signal)).json();
        if (!stopped.signal.aborted) setState({ key, data, time: Date.now() });
      } catch (error) {
        delay = error.status === 429 ? 1000 : delay;
        const kept = (last) => last.key === key && ![401, 403, 404].includes(error.status);
        if (!stopped.signal.aborted) setState((last) => ({ ...(kept(last) && last), key, error }));
      }
      if (!stopped.signal.aborted) timer = setTimeout(again, delay);
    }
    const again = () => (document.hidden ? (timer = setTimeout(again, 250)) : ask());
    ask();
    return () => {
      stopped.abort();
      clearTimeout(timer);
    };
  }, [key]);
  const busy = state.key !== key;
  return { ...state, error: busy ? null : state.error, busy, overdue: Date.now() - state.time > every + 7000 };
}

export async function downloadCsv(path, parameters) {
  const response = await request(path, { ...parameters, format: "csv" });
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: `${path}.csv` }).click();
  URL.revokeObjectURL(href);
}
