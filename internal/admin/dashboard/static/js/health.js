// How an installed cluster is now, how to reach it, and the report's checks.

import { el } from "./dom.js";
import { capital, clock } from "./format.js";
import { badge, card, nothing, notice, prose } from "./parts.js";
import { behind } from "./standing.js";

const verdicts = {
  installing: ["blue", "installing", "Not installed yet"],
  healthy: ["green", "joined", "Healthy"],
  unhealthy: ["red", "warning", "Not healthy"],
  "shut-down": ["amber", "held", "Shut down"],
  unknown: ["grey", "info", "Health not known"],
};
const checkLooks = { passed: ["green", "joined"], failed: ["red", "failed"], warning: ["amber", "warning"], skipped: ["grey", "waived"] };

// cures goes by a failed check's name, where the page can do some of what bootd's own words ask.
const cures = {
  api: "See that most of the control-plane machines are on and can be reached. Start up switches them on, and `bootd cluster gather` collects their logs.",
  nodes: "Each host's page has its reason, with Reboot and Reinstall. `oc describe nodes` has the cluster's view.",
  etcd: "Switch on the control-plane machine whose member is missing, or replace it from its page if it is dead. Until then take no other one down.",
};

export const verdictBadge = ({ verdict }) => badge(...verdicts[verdict]);
export const failedChecks = ({ checks }) => checks.filter((check) => check.state === "failed");

const cureOf = ({ name, state, cure }) => (state === "failed" && Object.hasOwn(cures, name) ? cures[name] : `${capital(cure)}.`);
const problemsOf = ({ problems }) => el("ul.lines", problems.map((problem) => el("li", prose(problem))));

// healthCard offers no cures if it is given the operation that is taking the cluster down or up.
export function healthCard(cluster, actions, operation) {
  const { verdict, checked_at: checked } = cluster;
  const [tone, symbol, words] = verdicts[verdict];
  const when = verdict === "unknown" ? "No check has ended lately." : verdict !== "shut-down" && `Checked at ${clock(checked)}.`;
  return card("Health",
    notice(tone, symbol, el("p", el("b", words), when && `. ${when}`),
      operation && el("p", `${capital(operation.title)} is under way, and checks may fail until it ends.`),
      failedChecks(cluster).map((check) => el("div.finding",
        el("b", `The check ${check.name} fails`),
        problemsOf(check),
        !operation && [el("p", prose(cureOf(check))), check.name === "api" && el("div.actions", actions.button("startup"))]))),
    !operation && behind(cluster),
    access(cluster));
}

function access({ version, console_url: console, api_url: api, api_address: address, dir }) {
  const fact = (name, ...value) => el("div", el("dt", name), el("dd", value));
  const unknown = () => el("span.quiet", "not known");
  return el("dl.access",
    fact("Version", version ?? unknown()),
    // The address is the cluster's word, and only one of the web may become a link.
    fact("Console", console?.startsWith("https://") ? el("a.link", { href: console, target: "_blank", rel: "noreferrer" }, console) : unknown()),
    fact("API", api ?? unknown(), address && el("small", `at ${address}`)),
    fact("Credentials", el("code", `${dir}/auth`), el("small", "in the site directory: kubeconfig and kubeadmin-password")));
}

export function checksCard({ verdict, checks }, actions) {
  if (verdict === "shut-down") return null;
  return card("Checks",
    actions.checkNow(),
    checks.length === 0 && nothing("bootd runs them every 30 s, and none has ended lately."),
    el("ul.report", checks.map((check) => el("li",
      badge(...checkLooks[check.state], check.state),
      el("b", check.name),
      el("div",
        !check.cure && el("p", prose(check.detail)),
        check.problems && problemsOf(check),
        check.cure && el("small.cure", "To do: ", prose(cureOf(check))))))));
}
