// A host's timeline, newest first.

import { el } from "./dom.js";
import { clock, day } from "./format.js";
import { card, nothing, prose } from "./parts.js";

// The entries that stand out. Their text says the same as their colour.
const tones = {
  "no-loader": "red", "no-lease": "red", "no-script": "red", denied: "red", "scrape-failed": "red",
  order: "amber", hardware: "amber", identity: "violet", inventory: "cyan", "go-ahead": "blue", installed: "teal", joined: "green",
};

export function timelineCard(timeline) {
  if (timeline.length === 0) return card("Timeline", nothing("bootd has not heard from this machine yet. Boot it from the network."));
  const days = Map.groupBy(timeline.toReversed(), (entry) => day(entry.time));
  return card("Timeline", el("div.timeline", { tabindex: 0, role: "group", "aria-label": "Entries, newest first" },
    [...days].map(([date, entries]) => [el("h3", date), el("ol", entries.map(item))])));
}

function item({ time, kind, text, repeats, first }) {
  return el(tones[kind] ? `li.marked.${tones[kind]}` : "li",
    el("time", { datetime: time }, clock(time)),
    el("p", prose(text), repeats > 0 && el("small", `${repeats + 1} times since ${clock(first)}`)));
}
