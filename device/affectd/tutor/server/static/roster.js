// The list of learners, and the form for one.

import { CONSENTS, consentTags, erasedBy, forget } from "./consent.js";
import { button, confirm, dialog, field, filePicker, fill, guarded, h, icon, redraw, submit, table } from "./dom.js";
import { showHeld } from "./held.js";
import { loadRoster } from "./roster-file.js";
import { api, byName, empty, groupPicker, groupsOf, heading, inClass, matches, nameOf, poll, searchBox, tellOutcome, timeZone, withQuery } from "./staff.js";
import { count, moment } from "./words.js";

const MEANINGS = {
  camera: "Face, gaze and posture.", microphone: "Tone of voice, never words.", eeg: "Mental effort.",
  store: "Lessons are kept here, and self-reports on the unit. Unticking it erases both.",
  pilot: "The unit keeps what each cue made of every second, and observers note how they seem. Both go to researchers. Unticking it erases both.",
};
const PAGE = 200;
const DETAILS = ["name", "group", "desk", "school_id"];

/** The form shows the learner as they are now. The server takes only what was changed in it. */
async function edit(subject, groups, done) {
  const { learner, consents } = subject ? await api(withQuery("consents", { subject })).catch(async (error) => { await done(); throw error; }) : {};
  if (subject && !learner) {
    await done();
    throw new Error("This learner is no longer on the roster.");
  }
  const text = (name, value) => h("input", { name, value, maxlength: 80, autocomplete: "off" });
  const inputs = Object.fromEntries(DETAILS.map((key) => [key, text(key, learner?.[key])]));
  const pseudonym = Object.assign(text("pseudonym", subject), { disabled: Boolean(learner) });
  inputs.name.autofocus = true;
  inputs.group.setAttribute("list", "classes");
  const ticks = Object.keys(CONSENTS).map((key) => [key, h("input", { type: "checkbox", checked: Boolean(learner?.consent[key]) })]);
  dialog(learner ? nameOf(learner) : "Add a learner", (box) => {
    const send = guarded(async () => {
      const consent = Object.fromEntries(ticks.map(([key, tick]) => [key, tick.checked]));
      async function save() {
        const outcome = await api("save_learner", {
          ...Object.fromEntries(DETAILS.map((key) => [key, inputs[key].value.trim()])), consent, pseudonym: pseudonym.value.trim() || null, new: !learner,
          was: learner && Object.fromEntries([...DETAILS, "consent"].map((key) => [key, learner[key]])),
        });
        box.close();
        tellOutcome(outcome.merged ? "Saved. Someone else changed this learner meanwhile, and their change was kept too." : "Saved.", outcome);
        await done();
      }
      const erased = erasedBy(learner?.consent, consent);
      if (!erased) return save();
      return confirm(`Erase the ${erased === "store" ? "history" : "pilot data"} of ${nameOf(learner)}?`, [
        erased === "store" && h("p", "Without Keep history, their stored lessons are erased here, and their self-reports on every unit."),
        learner.consent.pilot && h("p", "What observers noted is erased here, and what was kept for the pilot on every unit. Files that were exported are not reached."),
        h("p.hint", "It cannot be undone."),
      ], "Erase and save", save);
    });
    return h("form", { onsubmit: send },
      h("div.pairs", field("Name", inputs.name, "It stays on this server."), field("Class", inputs.group), field("Usual desk", inputs.desk),
        field("School ID", inputs.school_id, "Roster files are matched on it."), field("Pseudonym", pseudonym, !learner && "Left empty, one is made up.")),
      h("datalist", { id: "classes" }, groups.map((value) => h("option", { value }))),
      h("fieldset", h("legend", "Consent that you hold"), ticks.map(([key, tick]) => h("label.check", tick, h("span", CONSENTS[key], h("small", MEANINGS[key]))))),
      learner && h("p.hint", "Withdrawing a consent ends any lesson that uses it, at once."),
      learner && h("details", h("summary", "Record of consent"), table(["When", "By", "Consent"], consents.map((each) => [moment(each.at_s), each.by, consentTags(each.consent)]))),
      h("div.actions.pinned", learner && button("Forget", () => forget(learner, () => { box.close(); return done(); }), ".quiet"), submit("Save")));
  });
}

export async function rosterView(page) {
  let [learners, group, limit] = [[], "", PAGE];
  const [picker, pending, list] = [h("span"), h("div", { role: "status" }), h("div")];
  const held = h("div");
  const search = searchBox("Find a learner", () => draw());

  function draw() {
    const found = learners.filter((each) => inClass(each, group) && matches(search, each.name, each.subject, each.desk, each.school_id));
    redraw(list, [found.slice(0, limit), found.length, learners.length], () => (learners.length ? [
      h("div.card.flush", table(["Name", "Class", "Desk", "Consent", "Recorded", h("span.unseen", "Actions")], found.slice(0, limit).map((each) => [
        [h("strong", nameOf(each)), h("small.whole", each.subject)], each.group, h("span.whole", each.desk), consentTags(each.consent),
        h("small", `${moment(each.recorded_s)}, ${each.recorded_by}`),
        button("Edit", () => edit(each.subject, groupsOf(learners), refresh), "", { "aria-label": `Edit ${nameOf(each)}`, "data-key": each.subject })]), ".cards")),
      !found.length && h("p.hint", "Nobody matches."),
      found.length > limit && button(`Show more of the ${found.length.toLocaleString("en")}`, () => { limit += 2 * PAGE; draw(); }),
    ] : empty("No learners yet", "Add them one by one, or load your school’s list, as a CSV or Excel file. You see what would change before it is loaded.")));
  }

  function drawPending(found) {
    if (!found) return;
    const waiting = Object.entries(found.waiting);
    const desks = [...new Set(waiting.flatMap(([, units]) => units.map((unit) => unit[1])))];
    const some = (names, total) => `${names.slice(0, 5).join(", ")}${total > 5 ? ", …" : ""}`;
    const text = waiting.length > 0 && `Erasing ${count(waiting.length, "learner")} (${some(waiting.map(([subject]) => subject), waiting.length)}): `
      + `waiting for ${count(found.units, "unit")} (${some(desks, found.units)}). `;
    redraw(pending, text, () => text && h("p.banner", icon("warning"),
      h("span", text, "If one is gone for good, retire it under ", h("a", { href: "#units" }, "Units"), ".")));
  }

  async function refresh() {
    learners = (await api("learners")).learners.sort(byName);
    if (!groupsOf(learners).includes(group)) group = "";
    fill(picker, groupPicker(learners, group, { onchange: (event) => { group = event.target.value; draw(); } }));
    draw();
    await showHeld(held, refresh);
  }

  fill(page, heading("Learners", search, picker, h("a.button", { href: withQuery("/api/teacher/roster.csv", { zone: timeZone }), download: true }, "Save as CSV"),
    filePicker("Load a roster", ".csv,.tsv,.txt,.xlsx", (file) => loadRoster(file, refresh)), button([icon("plus"), "Add a learner"], () => edit(null, groupsOf(learners), refresh), ".primary")),
  held, pending, list);
  poll(page, "forgetting", 2, drawPending);
  await refresh();
}
