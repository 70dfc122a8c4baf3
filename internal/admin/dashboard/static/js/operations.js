// Operations: what one would do, how far one has come, and the page that lists them.

import { call } from "./api.js";
import { ask } from "./dialog.js";
import { el, icon, patch } from "./dom.js";
import { capital, duration, list, moment } from "./format.js";
import { live, on } from "./live.js";
import { badge, heading, hostLink, nameOf, nothing, notice, prose } from "./parts.js";

// looks goes by the state of an operation or of a step.
const looks = {
  pending: ["grey", "new"],
  running: ["blue", "pending"],
  stuck: ["red", "warning"],
  done: ["green", "joined"],
  skipped: ["amber", "waived"],
  failed: ["red", "failed"],
  cancelled: ["grey", "waived"],
};

export const isOpen = (operation) => !operation.ended_at;
export const operationLink = (operation) => `#/operations/${operation.id}`;
export const operationBadge = ({ state }) => badge(...looks[state], state);

// operationsWhere gives those that wanted accepts, the newest first.
export function operationsWhere(wanted) {
  return [...live.operations.values()].filter(wanted).sort((a, b) => Date.parse(b.started_at) - Date.parse(a.started_at));
}

export const refusalNotice = (refusal) => notice("red", "warning", el("b", "bootd refuses: "), prose(refusal));

// proposalView shows what an operation would do. The form says why bootd refuses, if it does.
export function proposalView({ title, steps, warnings, refusal }) {
  return el("div.proposal",
    el("p", `For ${title}, bootd ${refusal ? "would" : "will"}:`),
    el("ol", steps.map((step) => el("li", prose(step)))),
    warnings?.map((text) => notice("amber", "info", el("b", "Warning: "), prose(text))));
}

// operationView shows an operation as it is now. A page that draws it listens for
// the event "operation".
export function operationView(operation) {
  const { id, title, state, error, steps, started_at: started, ended_at: ended } = operation;
  const took = ended && `took ${duration(Math.max(0, Date.parse(ended) - Date.parse(started)) / 1000)}`;
  return el("section.card.operation", { "data-key": `operation-${id}`, "aria-label": capital(title) },
    el("header",
      el("div",
        el("div.named", el("h2", el("a", { href: operationLink(operation) }, capital(title))), operationBadge(operation)),
        el("small", list(`Began ${moment(started)}`, took, id))),
      isOpen(operation) && el("button", { type: "button", "data-key": "cancel-operation", onclick: () => cancel(id) }, error ? "Give up cleaning" : "Cancel")),
    el("ol.steps", steps.map((step) => stepView(step, ended))),
    state === "stuck" && notice("red", "warning", "It goes on by itself once the fault is mended."),
    error && !["cancelled", "stuck"].includes(state) && notice("red", "warning", prose(capital(error))));
}

// operationLine shows an open operation by the step that it has reached.
export function operationLine(operation) {
  const step = operation.steps.find(isCurrent);
  return el("p.marks", { "data-key": operation.id },
    el("a.link", { href: operationLink(operation) }, capital(operation.title)),
    operationBadge(operation),
    step && el("span.quiet", prose(step.note ? `${step.name}: ${step.note}` : step.name)));
}

const isCurrent = ({ state }) => state === "running" || state === "stuck";

function stepView({ name, state, note }, ended) {
  const [tone, symbol] = looks[state];
  return el(`li.${tone}`, { "aria-current": isCurrent({ state }) && "step" },
    icon(symbol),
    el("div", prose(capital(name)), note && el("small", prose(note))),
    el("span", ended && state === "pending" ? "not run" : state));
}

// followOperation gives an element that shows the operation with an ID, until the signal aborts.
export function followOperation(id, signal) {
  const element = el("div");
  const draw = () => patch(element, live.operations.has(id) && operationView(live.operations.get(id)));
  on("operation", draw, signal);
  draw();
  return element;
}

function cancel(id) {
  const { title, error } = live.operations.get(id);
  ask({
    title: error ? `Give up cleaning after ${title}?` : `Cancel ${title}?`,
    content: el("p", error ? "What bootd has yet to undo stays as it is." : "It ends before its next step, and bootd undoes what can be undone."),
    verb: error ? "Give up" : "Cancel it",
    dismiss: "Let it go on",
    danger: true,
    submit() {
      // A second cancel means more than the first, and the form may have been open for long.
      if (!error && live.operations.get(id).error) return undefined;
      return call("DELETE", `/operations/${id}`);
    },
  });
}

// operationsPage shows the operation with an ID, or else all of them.
export function operationsPage(id, signal) {
  const body = el("div.stack");
  const draw = () => patch(body, id ? single(live.operations.get(id)) : all());
  on("operation", draw, signal);
  draw();
  const title = id ? "Operation" : "Operations";
  const back = id && el("a.back", { href: "#/operations" }, icon("back"), "Operations");
  return { element: el("div", back, el("div.title", heading(title)), body), title };
}

function single(operation) {
  if (!operation) return nothing("bootd knows of no such operation. It keeps each for a week after its end.");
  const hosts = (operation.hosts ?? []).map((mac) => live.hosts.get(mac)).filter(Boolean);
  return [
    operationView(operation),
    hosts.length > 0 && el("p.marks", el("span.quiet", "Hosts"), hosts.map((host) => el("a.link", { href: hostLink(host) }, nameOf(host)))),
  ];
}

function all() {
  const open = operationsWhere(isOpen);
  const ended = operationsWhere((operation) => !isOpen(operation));
  return [
    open.length > 0 ? open.map(operationView) : nothing("None is under way. Work of several steps, such as a removal or a shutdown, shows its progress here."),
    ended.length > 0 && el("section.card", { "data-key": "ended", "aria-label": "Ended within a week" },
      el("h2", "Ended within a week"),
      el("ul.ended", ended.map((operation) => el("li", { "data-key": operation.id },
        el("div", el("a.link", { href: operationLink(operation) }, capital(operation.title)), operation.state === "failed" && el("small", prose(operation.error))),
        el("span.quiet.whole", moment(operation.ended_at)),
        operationBadge(operation))))),
  ];
}
