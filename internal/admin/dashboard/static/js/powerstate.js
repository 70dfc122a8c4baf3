// Whether machines are on. A BMC is slow and locks out those who ask too often, so
// it is asked on demand, and each answer is shown with its time.

import { call, hostPath, now } from "./api.js";
import { el } from "./dom.js";
import { clock } from "./format.js";
import { on, tell } from "./live.js";
import { badge, prose } from "./parts.js";

// readings has {on, time} or {error, time} by MAC. The event "power" tells of a change.
const readings = new Map();

export const hasPowerReading = ({ mac }) => readings.has(mac);

// readPower asks a host's BMC, and gives the reading.
export async function readPower({ mac }) {
  const answer = await call("GET", `${hostPath(mac)}/power`).catch((error) => ({ error }));
  readings.set(mac, { ...answer, time: now() });
  tell("power", { mac });
  return answer;
}

// These kinds of timeline entry outdate a reading of on, and one of off.
const switched = ["power", "off"];
const started = ["power", "offer", "lease", "script", "to-disk", "system", "announce", "node-ready"];

// An error stays, so that a wrong password is not tried again and again.
on("entry", ({ mac, kind }) => {
  const reading = readings.get(mac);
  if (!reading || reading.error || !(reading.on ? switched : started).includes(kind)) return;
  readings.delete(mac);
  tell("power", { mac });
});

// powerView is empty for a host whose BMC has not been asked.
export function powerView({ mac, bmc }) {
  const reading = bmc && readings.get(mac);
  if (!reading) return null;
  const [tone, state] = reading.error ? ["red", "unknown"] : reading.on ? ["green", "on"] : ["grey", "off"];
  return el("p.power", badge(tone, "power", `power ${state}`), " ",
    el("span.quiet", `at ${clock(reading.time)}`, reading.error && [": ", prose(reading.error.message)]));
}
