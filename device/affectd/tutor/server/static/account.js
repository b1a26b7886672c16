// Logging in and out, and a teacher's own password.

import { button, dialog, errorLine, field, fill, guarded, h, main, masthead, request, submit, toast } from "./dom.js";
import { face } from "./face.js";

const TURNED_AWAY = {
  unknown: "That school account is not a teacher’s here. Ask an administrator to add you.",
  unverified: "The school’s sign-in has not confirmed your email address. Tell your technician.",
  unreachable: "The school’s sign-in cannot be reached. Try again, or use a password.",
  failed: "The sign-in did not finish. Try again.",
};
const secret = (isNew) => h("input", { type: "password", required: true, minlength: isNew && 10, maxlength: 256, autocomplete: isNew ? "new-password" : "current-password" });

/** Draws the log-in form, and calls `entered` once it has worked. */
export function logIn({ needs_setup: needsSetup, sign_in: signIn }, entered, title = "Teachers’ log-in") {
  const link = new URLSearchParams(location.hash.slice(1));
  const setupCode = needsSetup && link.get("setup");
  masthead();
  document.title = "Log in · affectd";
  if (needsSetup && !setupCode) {
    return fill(main, h("div.card.narrow", face("warm"), h("h1", "No teacher yet"),
      h("p", "Open the link that the server printed as it started, or run ", h("code", "affectd teachers add NAME"), ".")));
  }
  const name = h("input", { required: true, autocomplete: "username", autocapitalize: "none", autofocus: !signIn, maxlength: 64 });
  const [password, again] = [secret(Boolean(setupCode)), secret(true)];
  const enter = guarded(async () => {
    if (setupCode && again.value !== password.value) throw new Error("The two passwords differ.");
    await request(setupCode ? "setup" : "login", { name: name.value, password: password.value, setup_code: setupCode || "" });
    await entered();
  });
  const [school, turnedAway] = [signIn && !setupCode, TURNED_AWAY[link.get("signin")]];
  return fill(main, h("form.card.narrow", { onsubmit: enter }, !school && face("warm"), h("h1", setupCode ? "Set up the first teacher" : title),
    setupCode && h("p.hint", "You will be the administrator, and can add the others."),
    school && [turnedAway && h("p.problem", { role: "alert" }, turnedAway), h("a.button.primary.roomy", { href: "/signin" }, signIn)],
    field("Name", name), field("Password", password, setupCode && "At least 10 characters."), setupCode && field("Once more", again),
    errorLine(), submit(setupCode ? "Create and log in" : "Log in", school ? "" : ".primary"),
    h("p.hint", "A learner? ", h("a", { href: "/learn" }, "Type your code"), ".")));
}

function showAccount({ name, admin, every_class: every, classes, has_password: hasPassword }) {
  const [old, password, again] = [secret(false), secret(true), secret(true)];
  dialog(name, (box) => {
    const change = guarded(async () => {
      if (again.value !== password.value) throw new Error("The two new passwords differ.");
      await request("password", { old: old.value, password: password.value });
      box.close();
      toast("Your password is changed. You are logged out everywhere else.");
    });
    return [
      h("p", `Your classes: ${every ? "every class" : classes.join(", ") || "none yet"}.`, admin && " You are an administrator."),
      h("p.hint", "What you view, export and change is noted in a record that administrators can read."),
      hasPassword && h("form", { onsubmit: change }, field("Present password", old),
        h("div.pairs", field("New password", password, "At least 10 characters."), field("Once more", again)), h("div.actions", submit("Change password"))),
    ];
  });
}

export const accountTools = (rights) => [
  button(h("span.own-name", rights.name), () => showAccount(rights), ".quiet", { "aria-label": `Account of ${rights.name}` }),
  button("Log out", async () => { await request("logout", {}); location.reload(); }, ".quiet"),
];
