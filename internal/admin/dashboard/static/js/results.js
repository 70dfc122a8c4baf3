// Carries a change out on its hosts, and shows what came of it for each.

import { ask } from "./dialog.js";
import { el, patch } from "./dom.js";
import { count, words } from "./format.js";
import { namedIdentity, identity } from "./identity.js";
import { live, on } from "./live.js";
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

// A RestartFailure is the outcome of a change that stands, such as an order to wipe.
export class RestartFailure extends Error {}

// showOutcome is for a change to one host.
export function showOutcome(host, outcome, report) {
  if (!outcome.operation) return report(outcome);
  return watch(nameOf(host), (signal) => [
    identity(host),
    followOperation(outcome.operation, signal),
    el("p.quiet", "Closing this stops nothing."),
  ]);
}

function outcomeView(outcome, signal) {
  if (outcome.operation) return followOperation(outcome.operation, signal);
  if (outcome instanceof Error) return el("p", badge("red", "failed", outcome instanceof RestartFailure ? "not restarted" : "failed"), " ", prose(outcome.message));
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

  const outcomes = new Map();
  await work((host, outcome) => {
    outcomes.set(host, outcome);
    slots.get(host.mac).replaceChildren(outcomeView(outcome, closed));
  });
  const draw = () => patch(summary, troubleOf(outcomes) ? el("b", troubleOf(outcomes)) : progressOf(outcomes));
  on("operation", draw, closed);
  draw();

  const all = [...outcomes.values()];
  if (troubleOf(outcomes) && all.length > 1) report(new Error(`${title}. ${troubleOf(outcomes)}`));
  else if (!all.some((outcome) => outcome.operation)) report(all.length === 1 ? all[0] : `${title}: done.`);
}

// stateOf gives that of an outcome's operation, or what it amounts to if it has none.
function stateOf(outcome) {
  if (outcome instanceof RestartFailure) return "not-restarted";
  if (outcome instanceof Error) return "failed";
  return outcome.operation ? live.operations.get(outcome.operation)?.state : "done";
}

// troubleOf names the hosts for which it has not gone well, and is empty if there are none.
function troubleOf(outcomes) {
  function sentence(state, opening) {
    const names = [...outcomes].filter(([, outcome]) => stateOf(outcome) === state).map(([host]) => nameOf(host));
    return names.length > 0 && `${opening} for ${names.length} of ${count(outcomes.size, "host")}: ${names.join(", ")}.`;
  }
  return words(
    sentence("failed", "It failed"),
    sentence("not-restarted", "It applies at the next network boot, as the restart failed"),
    sentence("stuck", "It is stuck"),
    sentence("cancelled", "It was cancelled"));
}

function progressOf(outcomes) {
  const all = [...outcomes.values()];
  if (all.every((outcome) => stateOf(outcome) === "done")) return `Done for ${count(all.length, "host")}.`;
  return `bootd has begun ${count(all.filter((outcome) => outcome.operation).length, "operation")}, and goes on when you close this.`;
}
