// Keeps a copy of what bootd knows, and tells the pages when it changes.

import { call, Refusal } from "./api.js";
import { events } from "./stream.js";

const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 5000;
const STATUS_MS = 10_000;

export const live = {
  // connection is connecting, live, lost or locked.
  connection: "connecting",
  // refusal is bootd's own word on why it would not give the stream, if any.
  refusal: "",
  // heardAt is when the stream last spoke, by the browser's clock, or 0.
  heardAt: 0,
  hosts: new Map(),
  // clusters has the status of each, by its name.
  clusters: new Map(),
  // operations has those that are open or have ended lately, by ID. The event
  // "operation" tells of a change. Its data is empty after a reconnection.
  operations: new Map(),
  status: null,
};

const bus = new EventTarget();
export const tell = (name, detail) => bus.dispatchEvent(new CustomEvent(name, { detail }));

// on listens, until the signal aborts, for connection, status or an event of the stream.
export function on(name, listener, signal) {
  bus.addEventListener(name, (event) => listener(event.detail), { signal });
}

function setConnection(connection, refusal = "") {
  Object.assign(live, { connection, refusal });
  tell("connection", connection);
}

async function readStatus() {
  live.status = await call("GET", "/status");
  tell("status");
}

// The stream begins with the open operations alone.
async function readOperations() {
  live.operations = new Map((await call("GET", "/operations")).map((operation) => [operation.id, operation]));
  tell("operation", {});
}

function take({ name, data }) {
  if (name === "hosts") live.hosts = new Map(data.map((host) => [host.mac, host]));
  if (name === "host") live.hosts.set(data.mac, data);
  if (name === "gone") live.hosts.delete(data.mac);
  if (name === "cluster") live.clusters.set(data.name, data);
  if (name === "operation") live.operations.set(data.id, data);
  tell(name, data);
}

let attempt = new AbortController();

// connect follows the stream, and reconnects until a token is needed.
export async function connect() {
  attempt.abort();
  // A browser opens six connections to an address at most, so the streams of
  // hidden tabs would starve the one in use.
  if (document.hidden) return setConnection("connecting");
  const { signal } = (attempt = new AbortController());
  for (let wait = FIRST_RETRY_MS; !signal.aborted; wait = Math.min(2 * wait, LAST_RETRY_MS)) {
    let refusal;
    try {
      await readStatus();
      for await (const event of events(signal, () => (live.heardAt = Date.now()))) {
        take(event);
        if (event.name !== "hosts") continue;
        await readOperations();
        if (signal.aborted) return;
        wait = FIRST_RETRY_MS;
        setConnection("live");
      }
    } catch (error) {
      if (error instanceof Refusal) refusal = error;
    }
    if (signal.aborted) return;
    if (refusal?.status === 401) return setConnection("locked");
    setConnection("lost", refusal?.message);
    await new Promise((resolve) => setTimeout(resolve, wait));
  }
}

document.addEventListener("visibilitychange", () => live.connection !== "locked" && connect());

// A change of the settings comes with no event. A failure here is the stream's to report.
setInterval(() => live.connection === "live" && !document.hidden && readStatus().catch(() => {}), STATUS_MS);
