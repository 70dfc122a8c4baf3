// Small pieces that several pages show.

import { el, icon } from "./dom.js";
import { diskSize } from "./format.js";

// states are in the order of a machine's path. Each has its own icon and word,
// so that colour is never the only sign.
export const states = {
  new: { tone: "grey", means: "Seen on the wire, with no role" },
  discovered: { tone: "cyan", means: "Its hardware is known, and it has no role" },
  held: { tone: "amber", means: "Has a role, and may not start" },
  pending: { tone: "violet", means: "Installs at its next network boot" },
  installing: { tone: "blue", means: "Its disk is being written" },
  installed: { tone: "teal", means: "Starts from its disk" },
  joined: { tone: "green", means: "A Ready node of the cluster" },
  failed: { tone: "red", means: "Three installs failed" },
};

export const installs = (role) => ["bootstrap", "control-plane", "worker"].includes(role);
export const isInstalled = (host) => host.state === "installed" || host.state === "joined";
export const nameOf = (host) => host.hostname || host.mac;
export const hostLink = (host) => `#/hosts/${host.mac}`;

export const badge = (tone, symbol, text, title) => el(`span.badge.${tone}`, { title }, icon(symbol), text);

export function badges(host) {
  const { tone, means } = states[host.state] ?? { tone: "grey" };
  return [
    badge(tone, host.state, host.state, means),
    host.stuck && badge("red", "warning", "stuck"),
    host.ordered && badge("amber", "again", "ordered", "A reinstall is ordered"),
    host.order?.unconfirmed && badge("amber", "again", "order unconfirmed", "An order waits to be confirmed"),
  ];
}

// prose sets what bootd puts in backquotes as code.
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? el("code", part) : part));
}

export const notice = (tone, symbol, ...content) => el(`div.notice.${tone}`, icon(symbol), el("div", content));

export const failure = (error) => notice("red", "warning", prose(error.message));

export const outcomeNotice = (result) => (result instanceof Error ? failure(result) : notice("green", "joined", prose(result)));

export const problemText = (p) => [el("code", p.line ? `${p.file}:${p.line}` : p.file), " ", prose(p.message)];

export const card = (title, ...content) => el("section.card", { "data-key": title, "aria-label": title }, el("h2", title), content);

export const nothing = (text) => el("p.nothing", prose(text));

export const none = () => el("span.none", "–");

export const heading = (...content) => el("h1", { tabindex: -1 }, content);

export function table(columns, rows) {
  return el("div.scroll", el("table.plain",
    el("thead", el("tr", columns.map((name) => el("th", { scope: "col" }, name)))),
    el("tbody", rows.map((cells) => el("tr", cells.map((cell, i) => el("td", { "data-label": columns[i] }, cell || none())))))));
}

// meter is a bar with its figure. Without a percentage, it says only that work goes on.
export function meter(label, percent, text, figure = percent !== undefined && `${percent}%`) {
  return el("div.meter", el("progress", { max: 100, value: percent, "aria-label": label }), figure && el("b", figure), text && el("span", text));
}

export function download({ file, sent_bytes: sent, size_bytes: size }) {
  const name = file.split("/").pop();
  return el("div.download", meter(`Download of ${name}`, size ? Math.floor((100 * sent) / size) : 0, `${diskSize(sent)} of ${diskSize(size)} · ${name}`));
}
