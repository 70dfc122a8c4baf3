// The forms that restart hosts, and switch them on and off.

import { call, hostPath } from "./api.js";
import { askConsent } from "./consent.js";
import { ask, STAY_OPEN } from "./dialog.js";
import { el } from "./dom.js";
import { choices } from "./fields.js";
import { roster, subject } from "./identity.js";
import { live } from "./live.js";
import { isInstalled, nameOf } from "./parts.js";
import { readPower } from "./powerstate.js";
import { mapLimited, RestartFailure, showResults } from "./results.js";

// restartOutcome is that of a change which stands even if the restart after it fails.
export function restartOutcome(change, { restart, restart_outcome: outcome }) {
  const text = `${change} Restart: ${restart}`;
  return outcome === "failed" ? new RestartFailure(text) : text;
}

function interruption(host) {
  if (host.state === "installing") return "Its install is under way, and going down cuts it short.";
  if (host.erasing) return "It is being erased, and going down cuts that short.";
  if (host.reasons.some(({ code }) => code === "erase-ordered")) return "An erase is ordered, which starts at its next network boot.";
  if (host.ordered) return "A reinstall is ordered, so its next install wipes what the order covers.";
  return isInstalled(host) && "If it goes down, whatever runs on it stops: bootd does not drain the node first.";
}

const interrupted = (hosts) => roster(hosts, (i) => interruption(hosts[i]) && el("p", el("b", interruption(hosts[i]))));

// refuseIfStale throws if a host now has more to lose than its form says.
function refuseIfStale(hosts) {
  for (const shown of hosts) {
    const loss = interruption(live.hosts.get(shown.mac) ?? shown);
    if (loss && loss !== interruption(shown)) throw new Error(`Nothing was done, as ${nameOf(shown)} has changed since this form opened. ${loss} Close this form and look again.`);
  }
}

// carryOut calls send(host, force) for each host. outage is "reboot" or "off" if they go
// down. bootd then judges them together, and a refusal opens on top of the form.
// A slow call is not awaited in the form, whose Cancel would seem to call it off.
async function carryOut({ form, title, verb, hosts, outage, slow, send, report }) {
  async function run(force) {
    if (outage) refuseIfStale(hosts);
    return hosts.length === 1 && !slow && send(hosts[0], force);
  }
  function done(outcome, force) {
    form.close();
    if (outcome) report(outcome);
    else showResults(title, hosts, (tell) => mapLimited(hosts, async (host) => tell(host, await send(host, force).catch((error) => error))), report);
  }

  const query = new URLSearchParams([["for", outage], ...hosts.map(({ mac }) => ["host", mac])]);
  const { refusal } = outage ? await call("GET", `/outage?${query}`) : {};
  if (!form.open) return undefined;
  if (!refusal) return done(await run(false), false);
  const review = (force) => ({ content: interrupted(hosts), phrase: subject(hosts), refusal: force ? undefined : refusal, forcible: true });
  askConsent({ title: `${title}?`, verb, dismiss: "Back", refused: "Nothing was done", review: review(false), read: review, send: () => run(true), done: (outcome) => done(outcome, true) });
  return STAY_OPEN;
}

function restartForm({ verb, means, send }, hosts, report) {
  const title = `${verb} ${subject(hosts)}`;
  const form = ask({
    title: `${title}?`,
    verb,
    content: [interrupted(hosts), el("p", means)],
    submit: () => carryOut({ form, title, verb, hosts, outage: "reboot", send, report }),
  });
}

export const reboot = (hosts, report) => restartForm({
  verb: "Reboot",
  means: "bootd restarts a machine through its agent, SSH or its BMC.",
  send: async (host, force) => `Reboot: ${(await call("POST", `${hostPath(host.mac)}/reboot`, { force })).restart}`,
}, hosts, report);

export const rediscover = (hosts, report) => restartForm({
  verb: "Rediscover",
  means: "It restarts into discovery once, so that bootd reads its hardware again. Discovery writes to no disk.",
  send: async (host, force) => restartOutcome("It boots discovery next.", await call("POST", `${hostPath(host.mac)}/rediscovery`, { force })),
}, hosts, report);

const switches = {
  status: { label: "Ask", means: "Only asks the BMC whether it is on", title: "Power of" },
  on: { label: "Switch on", means: "By the BMC, or else by Wake-on-LAN", title: "Switch on", change: { on: true } },
  off: { label: "Shut down", means: "Cuts the power if it has not shut down after some minutes", title: "Shut down", change: { on: false }, outage: "off", slow: true },
  cut: { label: "Cut the power", means: "At once, with no shutdown", title: "Cut the power of", change: { on: false, now: true }, outage: "off" },
};

const stops = {
  "already-off": "It was off already.",
  "shut-down": "It has shut down.",
  cut: "Its power was cut.",
  "cut-after-timeout": "Its power was cut, as it had not shut down in time.",
  "cut-unsupported": "Its power was cut, as its BMC cannot ask for a shutdown.",
};

function powerText({ on, wake_sent: woken, stopped }) {
  if (woken) return "Wake-on-LAN was sent. Without a BMC, bootd cannot tell whether the machine is on.";
  return stops[stopped] ?? `Its BMC says that it is ${on ? "on" : "off"}.`;
}

export function power(hosts, report) {
  const form = ask({
    title: `Power of ${subject(hosts)}`,
    verb: "Go on",
    content: [
      interrupted(hosts),
      choices("action", "What to do", Object.entries(switches).map(([value, { label, means }]) => ({ value, label, means, checked: value === "status" })), { wide: true }),
    ],
    submit({ action }) {
      const { label, title, change, outage, slow } = switches[action];
      async function send(host, force) {
        const answer = await (change ? call("PUT", `${hostPath(host.mac)}/power`, { ...change, force }) : readPower(host));
        if (answer.error) throw answer.error;
        return powerText(answer);
      }
      return carryOut({ form, title: `${title} ${subject(hosts)}`, verb: label, hosts, outage, slow, send, report });
    },
  });
}
