// Learners who are held back after a restore, until someone confirms their consent.

import { CONSENTS } from "./consent.js";
import { button, confirm, dialog, fill, h, icon, table, toast } from "./dom.js";
import { api, byName, groupPicker, inClass, nameOf } from "./staff.js";
import { count, moment } from "./words.js";

const AT_ONCE = 500;

async function review(done) {
  const { learners } = await api("held");
  const tick = (label, checked) => h("input", { type: "checkbox", checked, "aria-label": label });
  const rows = learners.sort(byName).map((learner) => ({
    learner, back: tick(`Put back ${nameOf(learner)}`, false),
    ticks: Object.entries(CONSENTS).map(([key, name]) => [key, tick(`${name}: ${nameOf(learner)}`, Boolean(learner.consent[key]))]),
  }));
  let group = "";
  const [list, shown] = [h("div"), () => rows.filter(({ learner }) => inClass(learner, group))];
  const draw = () => fill(list, table(["Put back", "Name", "Class", ...Object.values(CONSENTS)],
    shown().map(({ learner, back, ticks }) => [back, nameOf(learner), learner.group, ...ticks.map(([, box]) => box)])));
  draw();
  dialog("Confirm restored learners", (box) => [
    h("p", "The ticks are as the backup had them. Compare them with the consent that the school holds today. Leave out anyone who has asked to be forgotten. Unticking Keep history or Pilot study erases what was kept."),
    h("div.row", groupPicker(learners, "", { onchange: (event) => { group = event.target.value; draw(); } }),
      button("Choose all shown", () => shown().forEach(({ back }) => { back.checked = true; }))),
    list,
    h("div.actions.pinned", button("Cancel", () => box.close()), button("Put back", async () => {
      const chosen = rows.filter(({ back }) => back.checked).map(({ learner, ticks }) =>
        ({ subject: learner.subject, consent: Object.fromEntries(ticks.map(([key, each]) => [key, each.checked])) }));
      if (!chosen.length) throw new Error("Choose the learners to put back.");
      for (let at = 0; at < chosen.length; at += AT_ONCE) await api("confirm_held", { learners: chosen.slice(at, at + AT_ONCE) });
      box.close();
      toast(`${count(chosen.length, "learner")} put back.`);
      await done();
    }, ".primary")),
  ], ".wide");
}

/** Fills `element` with a banner, for as long as anyone is held. */
export async function showHeld(element, done) {
  const { count: held, until_s: until, may_decide: decides } = await api("held_count");
  const forget = () => confirm(`Forget the ${count(held, "held learner")}?`, h("p", "This erases their names, consent and history. It cannot be undone."),
    "Forget", async () => { await api("forget_held", {}); await done(); });
  fill(element, held > 0 && h("div.banner", icon("warning"),
    h("span", `${count(held, "learner")} came from a backup, and must be confirmed before any lesson. Whoever is left on ${moment(until)} is forgotten. `,
      !decides && "Ask an administrator."),
    decides && [button("Review", () => review(done)), button("Forget the rest", forget, ".quiet")]));
}
