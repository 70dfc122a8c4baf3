// The list of hosts. It stays up to date while another page is shown, so its
// filter and order are as they were on the way back.

import { el, icon, patch } from "./dom.js";
import { count } from "./format.js";
import { live, on } from "./live.js";
import { heading, states } from "./parts.js";
import { columns, ordering } from "./row.js";
import { Rows } from "./rows.js";
import { welcome } from "./welcome.js";

const kinds = [
  { name: "all", tone: "accent", symbol: "rack", has: () => true },
  ...Object.entries(states).map(([name, state]) => ({ name, symbol: name, has: (host) => host.state === name, ...state })),
  { name: "stuck", tone: "red", symbol: "warning", means: "Stopped short in a boot", has: (host) => Boolean(host.stuck) },
];

let kind = kinds[0];
let order = { column: columns[0], direction: 1 };
let lastOpened;

const rows = new Rows(ordering(order.column, order.direction));
const search = el("input", { id: "filter", type: "search", placeholder: "Filter by name, MAC, serial, port…", "aria-label": "Filter hosts", autocomplete: "off", spellcheck: "false", oninput: filter });
const total = el("span.quiet", { id: "total" });
const tiles = el("div.tiles", { role: "group", "aria-label": "Show hosts by state" });
const header = el("tr");
const unmatched = el("p.nothing", "No host matches. ", el("button", { onclick: clear }, "Show all"));
const searchBox = el("label.search", icon("search"), search, el("kbd", { "aria-hidden": "true" }, "/"));
const hosts = el("div", tiles, el("div.card.hosts", el("table", { "aria-label": "Hosts" }, el("thead", header), rows.element), unmatched));
const empty = el("div");
const element = el("div", el("div.title", el("div.named", heading("Hosts"), total), searchBox), hosts, empty);

function filter() {
  const terms = search.value.toLowerCase().split(/\s+/);
  rows.filter((host, text) => kind.has(host) && terms.every((term) => text.includes(term)));
  drawSummary();
}

function choose(chosen) {
  kind = chosen === kind ? kinds[0] : chosen;
  filter();
}

function clear() {
  search.value = "";
  search.focus();
  choose(kinds[0]);
}

function sortBy(column) {
  order = { column, direction: column === order.column ? -order.direction : 1 };
  rows.sort(ordering(column, order.direction));
  drawHeader();
}

function drawHeader() {
  patch(header,
    columns.map((column) => el(`th.${column.id}`,
      { scope: "col", "aria-sort": column === order.column && (order.direction > 0 ? "ascending" : "descending") },
      el("button", { onclick: () => sortBy(column) }, column.title, icon("up")))),
    el("th.unseen", { scope: "col" }, "Progress and reason"));
}

function drawSummary() {
  const all = [...live.hosts.values()];
  const { shown } = rows;
  patch(tiles, kinds.map((k) => {
    const n = all.filter(k.has).length;
    return el(`button.tile.${n ? k.tone : "zero"}`, { "data-key": k.name, "aria-pressed": String(k === kind), title: k.means, onclick: () => choose(k) },
      el("span", icon(k.symbol), k.name), el("b", n.toLocaleString("en")));
  }));
  patch(total, all.length > 0 && [shown < all.length && `${shown.toLocaleString("en")} of `, count(all.length, "host")]);
  patch(empty, all.length === 0 && welcome(live.status));
  for (const part of [hosts, searchBox]) part.toggleAttribute("hidden", all.length === 0);
  unmatched.toggleAttribute("hidden", shown > 0);
}

// A burst of events is counted once.
let summaryDue = false;
function changed() {
  if (summaryDue) return;
  summaryDue = true;
  requestAnimationFrame(() => {
    summaryDue = false;
    drawSummary();
  });
}

on("hosts", () => rows.setAll(live.hosts));
on("host", (host) => rows.set(host));
on("gone", ({ mac }) => rows.delete(mac));
for (const name of ["hosts", "host", "gone"]) on(name, changed);

rows.element.addEventListener("click", (event) => {
  lastOpened = event.target.closest("tr")?.dataset.mac;
  // A drag that selects an address is no click.
  if (!event.target.closest("a") && getSelection().isCollapsed) rows.link(lastOpened)?.click();
});

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const inSearch = event.target === search;
  const inRows = rows.element.contains(event.target);
  if (event.key === "/" && !inSearch) {
    search.focus();
    search.select();
  } else if (event.key === "ArrowDown" && (inSearch || inRows)) {
    rows.step(1);
  } else if (event.key === "ArrowUp" && inRows) {
    if (!rows.step(-1)) search.focus();
  } else {
    return;
  }
  event.preventDefault();
}

export function listPage(signal) {
  addEventListener("keydown", onKey, { signal });
  drawHeader();
  filter();
  return { element, title: "Hosts", shown: () => rows.link(lastOpened)?.focus() };
}
