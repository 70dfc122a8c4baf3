// What surrounds every page: the connection, the count of open operations, and the site's problems.

import { el, icon, patch } from "./dom.js";
import { clock, count, day, list, moment } from "./format.js";
import { connect, live, on } from "./live.js";
import { isOpen, operationsWhere } from "./operations.js";
import { badge, notice, problemText, prose } from "./parts.js";

const byId = (id) => document.getElementById(id);
const looks = {
  connecting: ["grey", "pending", "Connecting"],
  live: ["green", "discovered", "Live"],
  lost: ["red", "warning", "Offline"],
  locked: ["grey", "lock", "Locked"],
};

// A tab may have been hidden for days.
const asOf = (time) => (day(time) === day(Date.now()) ? clock(time) : moment(time));

on("connection", (connection) => {
  patch(byId("connection"), badge(...looks[connection]));
  patch(byId("offline"), connection === "lost" && el("div.bar",
    icon("warning"),
    el("p",
      el("b", "No connection to bootd. "),
      live.refusal && ["It says: ", prose(live.refusal), ". "],
      live.heardAt && `This page is as of ${asOf(live.heardAt)}. `,
      "Trying again…"),
    el("button", { onclick: connect }, "Try now")));
});

on("operation", () => {
  const open = operationsWhere(isOpen);
  const stuck = open.some(({ state }) => state === "stuck");
  byId("open-operations").className = stuck ? "red" : "accent";
  patch(byId("open-operations"), open.length > 0 && [String(open.length), el("span.unseen", stuck ? " open, and stuck" : " open")]);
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
