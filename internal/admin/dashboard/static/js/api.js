// Talks to /api/v1.

const TOKEN = "bootd-token";

export class Refusal extends Error {
  // code and field are as in the API's answer.
  constructor(status, message, { code, field } = {}) {
    super(message);
    Object.assign(this, { status, code, field });
  }
}

// The token lasts as long as the tab. It is in no cookie, which every other
// port of the same host would get too.
export const keepToken = (token) => sessionStorage.setItem(TOKEN, token);
export const hasToken = () => Boolean(sessionStorage.getItem(TOKEN));

let unauthorized;

// onUnauthorized names what to call when a change is refused for want of the token.
export function onUnauthorized(listener) {
  unauthorized = listener;
}

let skew = 0;

// now is the time on bootd's box, which may differ from the browser's.
export const now = () => Date.now() + skew;

export async function request(method, path, { body, signal, token = sessionStorage.getItem(TOKEN) } = {}) {
  const headers = {};
  if (token) headers.Authorization = `Bearer ${token}`;
  if (body) headers["Content-Type"] = "application/json";

  let response;
  try {
    response = await fetch(`api/v1${path}`, { method, headers, signal, cache: "no-store", body: body && JSON.stringify(body) });
  } catch (cause) {
    const doubt = method === "GET" ? "" : ", so the change may or may not have been made";
    throw new Error(`bootd did not answer${doubt}: check that it is running`, { cause });
  }
  skew = Date.parse(response.headers.get("Date")) - Date.now() || 0;
  if (response.status === 401 && method !== "GET") {
    // The change is not sent again by itself, as signing in may take a long time.
    unauthorized();
    throw new Refusal(401, "Nothing was changed, as this tab was not signed in. Try again once it is.");
  }
  if (!response.ok) {
    const answer = await response.json().catch(() => ({}));
    throw new Refusal(response.status, answer.error ?? `the answer was ${response.status} ${response.statusText}`, answer);
  }
  return response;
}

export const call = async (method, path, body) => (await request(method, path, { body })).json();

export const hostPath = (name) => `/hosts/${encodeURIComponent(name)}`;

// refresher runs a task on demand, at most once at a time, with a rest after
// each run. Demands that come meanwhile make one more run.
export function refresher(task, signal, restMs = 250) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted && !signal.aborted) {
        wanted = false;
        await task();
        await new Promise((resolve) => setTimeout(resolve, restMs));
      }
    } finally {
      running = false;
    }
  };
}
