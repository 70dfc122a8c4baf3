// The list of hosts. It stays up to date while another page is shown. Its filter
// and order are in the address, as in #/?q=r650&state=held&sort=-serial.

import { el, icon, patch } from "./dom.js";
import { count } from "./format.js";
import { live, on } from "./live.js";
import { heading, states } from "./parts.js";
import { columns, ordering } from "./row.js";
import { Rows } from "./rows.js";
import { matcher } from "./search.js";
import { Selection } from "./selection.js";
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
const selection = new Selection(rows);
const search = el("input", { id: "filter", type: "search", placeholder: "Filter by name, MAC, serial, port…", "aria-label": "Filter hosts", autocomplete: "off", spellcheck: "false", oninput: filter });
const total = el("span.quiet", { id: "total" });
const tiles = el("div.tiles", { role: "group", "aria-label": "Show hosts by state" });
const chooseAll = el("th.choose", { scope: "col", "data-key": "choose" }, el("label", selection.all));
const header = el("tr");
const unmatched = el("p.nothing", "No host matches. ", el("button", { onclick: clear }, "Show all"));
const searchBox = el("label.search", icon("search"), search, el("kbd", { "aria-hidden": "true" }, "/"));
const hosts = el("div", tiles, el("div.card.hosts", el("table", { "aria-label": "Hosts" }, el("thead", header), rows.element), unmatched), selection.element);
const empty = el("div");
const element = el("div", el("div.title", el("div.named", heading("Hosts"), total), searchBox), hosts, empty);

// listAddress leads back to the list as it was left.
export function listAddress() {
  const query = new URLSearchParams();
  if (search.value) query.set("q", search.value);
  if (kind !== kinds[0]) query.set("state", kind.name);
  if (order.column !== columns[0] || order.direction < 0) query.set("sort", `${order.direction < 0 ? "-" : ""}${order.column.id}`);
  return query.size > 0 ? `#/?${query}` : "#/";
}

function writeAddress() {
  history.replaceState(null, "", listAddress());
  document.getElementById("to-hosts").href = listAddress();
}

function readAddress() {
  const query = new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
  search.value = query.get("q") ?? "";
  kind = kinds.find(({ name }) => name === query.get("state")) ?? kinds[0];
  const sort = query.get("sort") ?? "";
  const column = columns.find(({ id }) => id === sort.replace(/^-/, ""));
  setOrder(column ?? columns[0], column && sort.startsWith("-") ? -1 : 1);
}

function filter() {
  const matches = matcher(search.value);
  rows.filter((host, text) => kind.has(host) && matches(text));
  writeAddress();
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
  setOrder(column, column === order.column ? -order.direction : 1);
  writeAddress();
}

function setOrder(column, direction) {
  if (column !== order.column || direction !== order.direction) rows.sort(ordering(column, direction));
  order = { column, direction };
  drawHeader();
}

function drawHeader() {
  patch(header,
    chooseAll,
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
  selection.draw();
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
on("power", ({ mac }) => live.hosts.has(mac) && rows.set(live.hosts.get(mac)));
on("operation", ({ id }) => {
  for (const host of live.hosts.values()) if (host.operation && (!id || host.operation.id === id)) rows.set(host);
});
for (const name of ["hosts", "host", "gone", "power", "operation"]) on(name, changed);

const macAt = (node) => node.closest("tr")?.dataset.mac;

rows.element.addEventListener("click", (event) => {
  if (event.target.closest(".choose")) {
    if (event.target.type !== "checkbox") return;
    rows.choose(macAt(event.target), event.target.checked, event.shiftKey);
    selection.changed();
    return;
  }
  lastOpened = macAt(event.target);
  // A drag that selects an address is no click.
  if (!event.target.closest("a") && getSelection().isCollapsed) rows.link(lastOpened)?.click();
});

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("dialog")) return;
  const inSearch = event.target === search;
  const inRows = rows.element.contains(event.target);
  if (event.key === "/" && !inSearch) {
    search.focus();
    search.select();
  } else if (event.key === " " && inRows && event.target.matches("a")) {
    rows.choose(macAt(event.target), !event.target.closest("tr").querySelector("input").checked, event.shiftKey);
    selection.changed();
  } else if (event.key === "Escape" && !inSearch) {
    selection.clear();
  } else if (event.shiftKey && inRows && ["ArrowDown", "ArrowUp"].includes(event.key)) {
    rows.choose(macAt(event.target), true);
    rows.step(event.key === "ArrowDown" ? 1 : -1);
    rows.choose(macAt(document.activeElement), true);
    selection.changed();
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
  readAddress();
  filter();
  return { element, title: "Hosts", shown: () => rows.link(lastOpened)?.focus() };
}
