// The forms that edit a whole profile as text, and delete it.

import { call, hostPath } from "./api.js";
import { askConsent } from "./consent.js";
import { ask, whenRead } from "./dialog.js";
import { el } from "./dom.js";
import { FieldError, textArea } from "./fields.js";
import { identity } from "./identity.js";
import { isInstalled, nameOf, notice, problemText } from "./parts.js";
import { readProfile, saveFrom } from "./save.js";

// bootd leaves the text out for a reader who is not signed in, which looks like an empty
// file. A preview changes nothing and needs the token, so it tells the two apart.
async function readText(host) {
  const profile = await readProfile(host);
  const { version, text } = profile;
  if (version && !text) await call("POST", `${hostPath(host.mac)}/profile/plan`, { text: "role: discovery", version });
  return profile;
}

// atText puts a fault of any key at the one field that this form has.
function atText(error) {
  if (error.code === "stale") throw new Error("Nothing was saved, as the file has changed since this form opened. Copy your edits, close the form, and open it again.");
  throw error.field || error.status === 400 ? new FieldError("text", error.message) : error;
}

export const editText = whenRead(readText, ({ file, version, text, problems }, host, report) => {
  const path = `${hostPath(host.mac)}/profile`;
  const field = textArea("text", el("code", file), { value: text, rows: 16, wrap: "off" });
  const form = ask({
    title: `Edit the profile of ${nameOf(host)} as text`,
    verb: "Save profile",
    content: [
      identity(host),
      problems?.map((problem) => notice(problem.warning ? "amber" : "red", "warning", problemText(problem))),
      field,
      el("p.quiet", "bootd checks the text before it saves it, and asks first if it would destroy data."),
    ],
    submit() {
      // The form's own values are trimmed, and a file's indentation counts.
      const body = { text: field.querySelector("textarea").value, version };
      return saveFrom(form, {
        preview: () => call("POST", `${path}/plan`, body).catch(atText),
        save: (_, plan) => call("PUT", path, { ...body, plan }).catch(atText),
      }, host, report);
    },
  });
});

function deletion({ file, version, text }, host) {
  return {
    id: version,
    phrase: nameOf(host),
    content: [
      identity(host),
      el("p", "This deletes ", el("code", file), ", of which bootd keeps no copy for you. No disk is changed."),
      el("pre.file", text),
      isInstalled(host) && notice("amber", "warning", el("b", "It stays installed, and in its cluster. "), "To take it out, choose Remove."),
    ],
  };
}

export const deleteProfile = whenRead(readText, (profile, host, report) => askConsent({
  title: `Delete the profile of ${nameOf(host)}?`,
  verb: "Delete profile",
  refused: "Nothing was deleted",
  review: deletion(profile, host),
  read: async () => deletion(await readProfile(host), host),
  send: ({ id }) => call("DELETE", `${hostPath(host.mac)}/profile?version=${id}`),
  done: ({ file }) => report(`Deleted \`${file}\`.`),
}));
