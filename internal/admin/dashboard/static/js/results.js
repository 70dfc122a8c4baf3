// Carries a change out on its hosts, and shows what came of it for each.

import { ask } from "./dialog.js";
import { el, patch } from "./dom.js";
import { count } from "./format.js";
import { namedIdentity, identity } from "./identity.js";
import { badge, nameOf, prose } from "./parts.js";
import { followOperation } from "./operations.js";

// A browser opens six connections to an address. The stream, the page and a chain of nodes need one each.
const AT_ONCE = 3;

// mapLimited is Promise.all over a map, with only a few calls under way at a time.
export async function mapLimited(items, task) {
  const results = [];
  const queue = items.entries();
  await Promise.all(Array.from({ length: AT_ONCE }, async () => {
    for (const [i, item] of queue) results[i] = await task(item);
  }));
  return results;
}

// watch shows a dialog that can only be closed. content takes a signal that aborts when it is.
function watch(title, content) {
  const closed = new AbortController();
  ask({ title, dismiss: "Close", content: content(closed.signal) }).addEventListener("close", () => closed.abort());
}

// An outcome is an error, a sentence, or {operation} with the ID of one that has begun.

// showOutcome is for a change to one host.
export function showOutcome(host, outcome, report) {
  if (!outcome.operation) return report(outcome);
  return watch(nameOf(host), (signal) => [
    identity(host),
    followOperation(outcome.operation, signal),
    el("p.quiet", "bootd goes on when you close this."),
  ]);
}

function outcomeView(outcome, signal) {
  if (outcome.operation) return followOperation(outcome.operation, signal);
  if (outcome instanceof Error) return el("p", badge("red", "failed", "failed"), " ", prose(outcome.message));
  return el("p", badge("green", "joined", "done"), " ", prose(outcome));
}

// showResults calls work with a function by which it tells of each host's outcome.
export async function showResults(title, hosts, work, report) {
  const slots = new Map(hosts.map(({ mac }) => [mac, el("div", badge("grey", "pending", "waiting"))]));
  const summary = el("p", { role: "status" }, "Keep this tab open until each host has an answer.");
  let closed;
  watch(title, (signal) => {
    closed = signal;
    return [summary, el("ul.roster.results", { tabindex: -1, autofocus: true }, hosts.map((host) => el("li", { "data-key": host.mac }, namedIdentity(host), slots.get(host.mac))))];
  });

  const failed = [];
  let begun = 0;
  await work((host, outcome) => {
    if (outcome instanceof Error) failed.push(nameOf(host));
    if (outcome.operation) begun++;
    slots.get(host.mac).replaceChildren(outcomeView(outcome, closed));
  });
  const all = count(hosts.length, "host");
  if (failed.length > 0) {
    const text = `It failed for ${failed.length} of ${all}: ${failed.join(", ")}.`;
    patch(summary, el("b", text));
    report(new Error(`${title}. ${text}`));
  } else if (begun > 0) {
    patch(summary, `bootd has begun ${count(begun, "operation")}, and goes on when you close this.`);
  } else {
    patch(summary, `Done for ${all}.`);
    report(`${title}: done.`);
  }
}
