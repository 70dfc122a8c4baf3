// A bar per host over time, under a bar of the cluster's phases.

import { el } from "./dom.js";
import { clock, day, duration, minute } from "./format.js";
import { hostLink, nameOf } from "./parts.js";
import { memberBadges } from "./standing.js";

// Each step has a pattern of its own as well as a colour.
const steps = { discovery: "cyan", waiting: "amber", installing: "blue", starting: "violet", joined: "green" };

const [SECOND, MINUTE, HOUR, DAY] = [1e3, 60e3, 3600e3, 86400e3];
const intervals = [...[1, 2, 5, 15, 30].flatMap((n) => [n * SECOND, n * MINUTE]), ...[1, 2, 6, 12].map((n) => n * HOUR)].sort((a, b) => a - b);
const MAX_TICKS = 7;

// extent ends soon after the last change once the cluster is installed, or the
// weeks since would squeeze the install into nothing.
function extent(times, complete, now) {
  const start = Math.min(now, ...times);
  const last = Math.max(start, ...times);
  const end = last + (last - start) / 12;
  return [start, Math.max(start + 5 * SECOND, complete ? end : Math.max(end, now))];
}

function ticks(start, end) {
  const least = (end - start) / MAX_TICKS;
  const interval = intervals.find((i) => i >= least) ?? Math.ceil(least / DAY) * DAY;
  const label = interval < MINUTE ? clock : interval < DAY ? minute : day;
  const zone = new Date(start).getTimezoneOffset() * MINUTE;
  const last = end - (end - start) / 10; // its label needs room
  const found = [];
  for (let time = Math.ceil((start - zone) / interval) * interval + zone; time < last; time += interval) found.push({ time, text: label(time) });
  return found;
}

export function chart(history, cluster, now) {
  const phases = cluster.phases.filter((p) => p.started_at).map((p) => ({ step: p.name, from: p.started_at, to: p.ended_at }));
  // The first phase may have begun days before any machine did.
  const changes = [...history.flatMap((host) => host.spans ?? []), ...phases.slice(1)].flatMap(({ from, to }) => [from, to ?? from]);
  const [start, end] = extent(changes.map(Date.parse), cluster.install_complete, now);
  const percent = (time) => Math.min(100, Math.max(0, (100 * (time - start)) / (end - start)));

  function bar(selector, { step, from, to }) {
    const [left, right] = [percent(Date.parse(from)), percent(to ? Date.parse(to) : end)];
    const told = to ? `${step} from ${clock(from)}, for ${duration((Date.parse(to) - Date.parse(from)) / SECOND)}` : `${step} since ${clock(from)}`;
    return el(selector, { style: `left: ${left.toFixed(2)}%; width: ${(right - left).toFixed(2)}%`, title: told, role: "img", "aria-label": told }, el("span", step));
  }

  const members = new Map(cluster.hosts.map((member) => [member.mac, member]));
  const troubled = ({ mac }) => Number(members.get(mac)?.trouble ?? false);
  const lane = (host) => el("div.lane", { "data-key": host.mac },
    el("div.who", el("a", { href: hostLink(host) }, nameOf(host)), el("small", host.role)),
    el("div.track", host.spans?.length ? host.spans.map((span) => bar(`div.span.${span.step}.${steps[span.step]}`, span)) : el("small", "not seen yet")),
    el("div.now.marks", members.has(host.mac) && memberBadges(members.get(host.mac))));

  return el("div.chart",
    el("ul.legend", Object.entries(steps).map(([step, tone]) => el("li", el(`span.span.${step}.${tone}`), step))),
    el("div.lane.axis", { "aria-hidden": "true" }, el("div.track", ticks(start, end).map(({ time, text }) => el("span", { style: `left: ${percent(time).toFixed(2)}%` }, text)))),
    el("div.lane", el("div.who", el("span.quiet", "Phase")), el("div.track", phases.map((p) => bar("div.span.grey", p)))),
    history.toSorted((a, b) => troubled(b) - troubled(a)).map(lane));
}
