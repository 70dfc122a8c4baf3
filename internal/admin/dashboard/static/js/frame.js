// What surrounds every page: the connection, and the site's problems.

import { el, icon, patch } from "./dom.js";
import { clock, count, list } from "./format.js";
import { connect, live, on } from "./live.js";
import { badge, notice, problemText, prose } from "./parts.js";

const byId = (id) => document.getElementById(id);
const looks = {
  live: ["green", "discovered", "Live"],
  lost: ["red", "warning", "Offline"],
  locked: ["grey", "lock", "Locked"],
};

let wasLive = false;
let lostAt;

on("connection", (connection) => {
  if (connection !== "lost") lostAt = undefined;
  else if (wasLive) lostAt = Date.now();
  wasLive = connection === "live";

  patch(byId("connection"), badge(...looks[connection]));
  patch(byId("offline"), connection === "lost" && el("div.bar",
    icon("warning"),
    el("p",
      el("b", "No connection to bootd. "),
      live.refusal && ["It says: ", prose(live.refusal), ". "],
      lostAt && `This page is as of ${clock(lostAt)}. `,
      "Trying again…"),
    el("button", { onclick: connect }, "Try now")));
});

on("status", () => {
  const { status } = live;
  patch(byId("listening"), list(status.interface, status.address, `DHCP ${status.dhcp_mode}`));
  byId("listening").title = `bootd ${status.version}`;

  const problems = status.problems ?? [];
  patch(byId("problems"), problems.length > 0 && notice("amber", "warning", el("details",
    el("summary", `${count(problems.length, "problem")} with this site`),
    el("ul", problems.map((problem) => el("li", problemText(problem)))))));
});
