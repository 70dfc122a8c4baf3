// Shows the page that the address names.

import "./frame.js";
import { clusterPage } from "./cluster.js";
import { hostPage } from "./host.js";
import { listPage } from "./list.js";
import { connect, on } from "./live.js";
import { operationsPage } from "./operations.js";
import { takeLink, tokenPage } from "./token.js";

const main = document.querySelector("main");
let visit = new AbortController();
let showing = "nothing";

// A page is {element, title}, and may have shown(), which places the focus. It
// stops listening when the signal aborts.
function show(page) {
  visit.abort();
  visit = new AbortController();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const { element, title, shown } = page(visit.signal);
  document.title = `${title} · bootd`;
  main.replaceChildren(element);
  scrollTo(0, 0);
  element.querySelector("h1").focus({ preventScroll: true });
  shown?.();
}

function route() {
  const host = location.hash.match(/^#\/hosts\/([\w:.-]+)$/)?.[1];
  const cluster = location.hash.match(/^#\/cluster(?:\/([\w.-]+))?$/);
  const operations = location.hash.match(/^#\/operations(?:\/(\w+))?$/);
  const section = (cluster && "to-cluster") || (operations && "to-operations") || "to-hosts";
  for (const link of document.querySelectorAll(".top nav a")) link.ariaCurrent = link.id === section ? "page" : null;
  if (host) show((signal) => hostPage(host, signal));
  else if (cluster) show((signal) => clusterPage(cluster[1], signal));
  else if (operations) show((signal) => operationsPage(operations[1], signal));
  else show(listPage);
}

on("connection", (connection) => {
  if (connection === "locked") {
    showing = "token";
    show(tokenPage);
  } else if (connection === "live" && showing !== "pages") {
    showing = "pages";
    route();
  }
});
addEventListener("hashchange", ({ oldURL }) => {
  // A link that is opened in this tab leaves the page and its form as they are.
  if (!takeLink(oldURL) && showing === "pages") route();
});
await takeLink(location.pathname);
connect();
