// A change that shows each host's plan, asks once, and then takes the nodes in turn.
//
// A procedure has:
//   title, verb, dismiss, refused  as for askConsent
//   preview(host, force)  gives {plan, proposal}, of which either may be missing
//   purpose               is that of the plans, as for planView
//   isIdle(turn)          may say that a plan is not carried out, and so is not shown
//   planTitle(plan)       may say whose the plan is
//   stakes(turns)         says what a yes gives up
//   phrase(turns)         is to be typed, or ""
//   drains(turn)          may say that a host is a node, where its proposal does not
//   forGood               is true if the nodes do not come back
//   start(turn, terms)    begins with a host, and gives an outcome as results.js shows them
// A turn is a host with its preview.

import { call, hostPath, Refusal } from "./api.js";
import { askConsent } from "./consent.js";
import { STAY_OPEN, whenRead } from "./dialog.js";
import { el } from "./dom.js";
import { roster } from "./identity.js";
import { proposalView } from "./operations.js";
import { nameOf, notice, prose } from "./parts.js";
import { planView } from "./plan.js";
import { mapLimited, showOutcome, showResults } from "./results.js";

const nodeOf = (turn) => turn.proposal?.node;
const rank = (turn) => [undefined, "worker", "control-plane"].indexOf(nodeOf(turn));

// lineUp gives the hosts that are no nodes, then the workers, then the control plane.
async function lineUp(procedure, hosts, force) {
  const turns = await mapLimited(hosts, async (host) => {
    try {
      host = await call("GET", hostPath(host.mac));
      const preview = await procedure.preview(host, force);
      return { host, ...preview, refusal: preview.proposal?.refusal };
    } catch (error) {
      if (hosts.length === 1 || !(error instanceof Refusal)) throw error;
      return { host, refusal: error.message };
    }
  });
  return turns.sort((a, b) => rank(a) - rank(b));
}

// controlPlaneRefusal keeps so many control-plane nodes from going that etcd would
// refuse the last of them, with the others gone already.
function controlPlaneRefusal(turns) {
  const going = new Set(turns.map(({ host }) => host.mac));
  for (const { proposal: { peers = [] } } of turns.filter((turn) => nodeOf(turn) === "control-plane")) {
    const left = peers.filter((mac) => !going.has(mac)).length;
    if (left === 0) return "that takes a whole control plane away, and the cluster with it. To start over, reset the cluster. To retire it, choose Force.";
    if (left === 1 && peers.length > 1) return "that leaves one control-plane node, and etcd would lose its quorum on the way. Add the new nodes first, or choose Force.";
  }
  return undefined;
}

function refusalOf(procedure, turns, force) {
  const refused = turns.filter((turn) => turn.refusal);
  if (refused.length === 0) return procedure.forGood && !force ? controlPlaneRefusal(turns) : undefined;
  if (turns.length === 1) return refused[0].refusal;
  return `nothing is done for any host, because of ${refused.map(({ host }) => nameOf(host)).join(", ")}.`;
}

async function readReview(procedure, hosts, force) {
  const turns = await lineUp(procedure, hosts, force);
  const refusal = refusalOf(procedure, turns, force);
  const nodes = turns.filter(nodeOf).map(({ host }) => nameOf(host));
  const describe = ({ host, plan, proposal, refusal: why }) => [
    turns.length > 1 && why && notice("red", "warning", prose(why)),
    plan && procedure.planTitle?.(plan),
    plan && !procedure.isIdle?.({ host, plan }) && planView(plan, procedure.purpose),
    proposal && proposalView({ ...proposal, refusal }),
  ];
  return {
    turns,
    refusal,
    id: JSON.stringify(turns.map(({ host, plan, proposal }) => [nameOf(host), plan?.id, proposal?.steps])),
    name: turns.length === 1 && nameOf(turns[0].host),
    phrase: procedure.phrase(turns),
    forcible: !force && (refusal ? await liftedByForce(procedure, hosts) : turns.some(procedure.drains ?? nodeOf)),
    content: [
      roster(turns.map(({ host }) => host), (i) => describe(turns[i])),
      !refusal && nodes.length > 1 && el("p", `The nodes go one after another, and the first that fails stops the rest: ${nodes.join(", ")}.`),
      !refusal && procedure.stakes(turns),
    ],
  };
}

const liftedByForce = async (procedure, hosts) => !refusalOf(procedure, await lineUp(procedure, hosts, true), true);

// startAll starts every operation at once, each node's to wait for the one before, so
// that bootd goes on without the page.
function startAll(procedure, turns, force, tell) {
  const start = (turn, after) => procedure.start(turn, { force, after }).catch((error) => error);
  async function startNodes() {
    let after;
    let stopped;
    for (const turn of turns.filter(nodeOf)) {
      const outcome = stopped ?? await start(turn, after);
      if (outcome instanceof Error) stopped ??= new Error(`Nothing was done, as ${nameOf(turn.host)} failed before it.`);
      after = outcome.operation ?? after;
      tell(turn.host, outcome);
    }
  }
  return Promise.all([startNodes(), mapLimited(turns.filter((turn) => !nodeOf(turn)), async (turn) => tell(turn.host, await start(turn)))]);
}

function consent(procedure, hosts, review, report, agreed) {
  const { title, verb, dismiss, refused } = procedure;
  askConsent({
    title: `${title}?`, verb, dismiss, refused, review,
    read: (force) => readReview(procedure, hosts, force),
    // The failure of a single host is shown in the form.
    send: async ({ turns }, force) => ({ turns, force, outcome: turns.length === 1 && await procedure.start(turns[0], { force }) }),
    done({ turns, force, outcome }) {
      agreed?.();
      if (outcome) showOutcome(turns[0].host, outcome, report);
      else showResults(title, turns.map(({ host }) => host), (tell) => startAll(procedure, turns, force, tell), report);
    },
  });
}

// propose opens the question of a procedure.
export function propose(procedure, hosts, report) {
  return whenRead(() => readReview(procedure, hosts, false), (review) => consent(procedure, hosts, review, report))(hosts, report);
}

// proposeOver opens it on top of the form that has chosen its options, so that going back
// finds that as it was left. A yes closes both.
export async function proposeOver(form, procedure, hosts, report) {
  const review = await readReview(procedure, hosts, false);
  if (form.open) consent({ dismiss: "Back", ...procedure }, hosts, review, report, () => form.close());
  return STAY_OPEN;
}

// nameOrCount is the usual phrase: the name of one host, or such as "remove 3 hosts".
export const nameOrCount = (verb) => (turns) => (turns.length === 1 ? nameOf(turns[0].host) : `${verb} ${turns.length} hosts`);
