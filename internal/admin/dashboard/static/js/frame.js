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
});

// A site with many bad files must not bury the page.
const MOST_FAULTS = 5;

const problemList = (problems) => el("ul", problems.map((problem) => el("li", problemText(problem))));
const folded = (summary, problems) => el("details", el("summary", summary), problemList(problems));

on("problems", (problems) => {
  const { faults = [], warnings = [] } = Object.groupBy(problems ?? [], (problem) => (problem.warning ? "warnings" : "faults"));
  const more = faults.slice(MOST_FAULTS);
  patch(byId("problems"),
    el("div", { role: "alert" }, faults.length > 0 && notice("red", "warning",
      el("b", `${count(faults.length, "problem")} with this site`),
      problemList(faults.slice(0, MOST_FAULTS)),
      more.length > 0 && folded(`${more.length} more`, more))),
    warnings.length > 0 && notice("amber", "warning", folded(`${count(warnings.length, "warning")} about this site`, warnings)));
});
