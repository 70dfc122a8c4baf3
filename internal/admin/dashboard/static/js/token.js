// Signs the tab in: by the link of `bootd dashboard`, by a form, or by another tab.

import { hasToken, keepToken, onUnauthorized, Refusal, request } from "./api.js";
import { ask } from "./dialog.js";
import { el, icon, patch } from "./dom.js";
import { connect, live, on } from "./live.js";
import { failure, heading } from "./parts.js";

const REFUSED = "bootd refused that token: `sudo bootd dashboard` prints a link with the right one.";

const byId = (id) => document.getElementById(id);

// A link usually opens a new tab, while the form that waits for it is in an old one.
const otherTabs = new BroadcastChannel("bootd-token");
otherTabs.onmessage = ({ data }) => accept(data);

let dialog;

function accept(token) {
  keepToken(token);
  dialog?.close();
  patch(byId("link-fault"));
  connect();
}

// signIn asks bootd first, so that a wrong token does not replace a right one.
async function signIn(token) {
  // A header can carry nothing else.
  if (!/^[!-~]+$/.test(token)) throw new Error(REFUSED);
  const response = await request("GET", "/status", { token }).catch((error) => {
    throw error instanceof Refusal && error.status === 401 ? new Error(REFUSED) : error;
  });
  if ((await response.json()).read_only) throw new Error(REFUSED);
  accept(token);
  otherTabs.postMessage(token);
}

const tokenInLink = (text) => new URLSearchParams(text.split("#")[1]).get("token");

// takeLink signs in if the address has a token, and puts the address `back` in
// its place, in the tab's history too. Otherwise it gives undefined.
export function takeLink(back) {
  const token = tokenInLink(location.href);
  if (token === null) return undefined;
  history.replaceState(null, "", back);
  return signIn(token).catch((error) => patch(byId("link-fault"), failure(error)));
}

const instructions = () => el("p.quiet", "Run ", el("code", "sudo bootd dashboard"), " on bootd's box. Open the link that it prints, or paste it here. The tab stays signed in until it closes.");
const tokenField = () => el("label.field", "Link or token", el("input", { id: "token", name: "token", type: "password", required: true, autocomplete: "current-password" }));
const submit = ({ token }) => signIn(tokenInLink(token) ?? token);

// askToSignIn opens on top of any other form, which keeps what was typed.
function askToSignIn() {
  if (dialog?.open) return;
  dialog = ask({ title: "Sign in to make changes", verb: "Sign in", content: [instructions(), tokenField()], submit });
}

onUnauthorized(askToSignIn);
on("status", () => patch(byId("sign-in"), live.status.read_only && el("button", { onclick: askToSignIn }, icon("lock"), "Sign in")));

// tokenPage stands in for every page when even reading needs the token.
export function tokenPage() {
  const fault = el("div", { role: "alert" }, hasToken() && failure(new Error(REFUSED)));
  const onsubmit = (event) => {
    event.preventDefault();
    submit({ token: byId("token").value.trim() }).catch((error) => {
      patch(fault, failure(error));
      byId("token").select();
    });
  };
  const element = el("form.card.gate", { onsubmit },
    el("div.emblem.accent", icon("lock")),
    heading("This bootd needs its token"),
    instructions(),
    tokenField(),
    fault,
    el("button.primary", "Open the dashboard"));
  return { element, title: "Sign in", shown: () => byId("token").focus() };
}
