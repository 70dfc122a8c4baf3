// The buttons of a cluster's page. Each shows what bootd would do, and asks once.

import { call } from "./api.js";
import { askConsent } from "./consent.js";
import { ask } from "./dialog.js";
import { el } from "./dom.js";
import { textField } from "./fields.js";
import { count, list, words } from "./format.js";
import { proposalView, refusalNotice } from "./operations.js";
import { failure, nameOf, notice, prose, table } from "./parts.js";
import { lossesOfAll, planView } from "./plan.js";

const labels = { prepare: "Prepare", shutdown: "Shut down", startup: "Start up", approve: "Approve renewals", reset: "Reset" };

// clusterActions takes a function that gives the cluster as it is now, the query that
// names it in the API, and what to call after a change.
export function clusterActions(current, query, changed, signal) {
  const path = (route, options = {}) => `/cluster/${route}?${new URLSearchParams([...new URLSearchParams(query), ...Object.entries(options)])}`;
  const target = {
    title: (action) => `${words(labels[action], action === "approve" && "in", "the cluster", current().name)}?`,
    name: () => current().name,
    read: (route, options) => call("GET", path(route, options)),
    // The form must not wait for changed, which goes on for as long as events come.
    start: (route, body) => call("POST", path(route), body).then(() => void changed()),
  };

  // open shows the form that make gives, or why there is none. bootd may take seconds to say.
  async function open(button, title, make) {
    const holder = button.parentElement;
    if (holder.ariaBusy) return;
    holder.ariaBusy = "true";
    const show = await make().catch((error) => refusal(title, failure(error)));
    holder.ariaBusy = null;
    if (!signal.aborted && !document.querySelector("dialog[open]")) show?.();
  }

  function button(action, selector = "button") {
    const make = () => ({ prepare, shutdown, reset }[action] ?? proposed)(target, action);
    return el(selector, { "data-key": action, onclick: (event) => open(event.currentTarget, target.title(action), make) }, labels[action]);
  }

  const check = () => target.read("report").then(() => void changed());
  return {
    button,
    checkNow: () => el("div", el("button.corner", { "data-key": "check", onclick: (event) => open(event.currentTarget, "Check now", check) }, "Check now")),
    all() {
      const { bootstrap_complete: running, cluster_id: prepared } = current();
      return [running && [button("startup"), button("approve"), button("shutdown", "button.danger")], prepared && button("reset", "button.danger")];
    },
  };
}

// Each function below reads what it will show, and gives a function that opens its form.
const showing = (form) => () => ask(form);
const refusal = (title, content) => showing({ title, content, dismiss: "Close" });

async function proposed(target, action) {
  const title = target.title(action);
  const proposal = await target.read(action);
  if (proposal.refusal) return refusal(title, [refusalNotice(proposal.refusal), proposalView(proposal)]);
  return showing({ title, content: proposalView(proposal), verb: labels[action], danger: proposal.disrupts, submit: () => target.start(action, {}) });
}

// shutdown offers force without a refusal too, as a backup fails only once it is tried.
async function shutdown(target, action) {
  async function read(force) {
    const proposal = await target.read(action, { force });
    return {
      id: JSON.stringify(proposal.steps),
      content: [proposalView(proposal), !proposal.refusal && el("p", el("b", "This stops every workload of the cluster."))],
      phrase: words("shut down", target.name()),
      refusal: proposal.refusal,
      forcible: !force && !(proposal.refusal && (await target.read(action, { force: true })).refusal),
    };
  }
  const review = await read(false);
  return () => askConsent({
    title: target.title(action),
    verb: labels[action],
    refused: "Nothing was done",
    forceRisk: "bootd halts the machines even if it cannot back up etcd or drain them, and leaves out those that are being installed.",
    review,
    read,
    send: (_, force) => target.start(action, { force }),
    done() {},
  });
}

async function prepare(target, action) {
  const title = target.title(action);
  const { proposal, faults, plan } = await target.read(action);
  if (faults) return refusal(title, [el("p", "It cannot be prepared yet."), faults.map((fault) => notice("red", "warning", prose(fault)))]);
  return showing({
    title,
    content: [
      table(["Host", "Role", "Address"], plan.hosts.map((host) => [
        [host.hostname, host.unseen && el("small", "never seen on the network")],
        [host.role, host.then && `, then ${host.then}`, host.chosen && el("small", `bootd writes this choice in ${host.file}`)],
        host.ip || "from DHCP",
      ])),
      el("p.quiet", list(plan.api_address && `API at ${plan.api_address}`, plan.ingress_address && `Ingress at ${plan.ingress_address}`)),
      proposalView(proposal),
      el("p", el("b", "The hosts are then installed in their turn, "), "each as the plan on its page says. Start them within 12 hours."),
    ],
    verb: labels[action],
    submit: () => target.start(action, {}),
  });
}

async function reset(target, action) {
  const shown = await target.read(action);
  const name = target.name() ?? "reset";
  const plans = shown.plans ?? [];
  return showing({
    title: target.title(action),
    content: [
      el("p", el("b", "A reset ends this cluster. "),
        `bootd archives its files, and orders ${count(plans.length, "host")} reinstalled. They keep running until you prepare it again, and the orders lapse after 24 hours.`),
      plans.map((plan) => el("div.proposal", el("h3", nameOf(plan)), planView(plan, "order"))),
      el("p", el("b", lossesOfAll(plans))),
      textField("confirm", ["Type ", el("code", name), " to go on"]),
    ],
    verb: "End the cluster",
    danger: true,
    submit({ confirm }) {
      if (confirm !== name) throw new Error(`Nothing was done: type \`${name}\` exactly.`);
      // bootd refuses unless the cluster, its hosts and their plans are still those on show.
      return target.start(action, shown);
    },
  });
}
