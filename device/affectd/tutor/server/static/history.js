// Stored lessons, and their export.

import { button, choose, field, fill, h, icon, sentence, table } from "./dom.js";
import { api, byName, classKey, empty, groupPicker, groupsOf, heading, nameOf, timeZone, withQuery } from "./staff.js";
import { showTaskSummary } from "./task-summary.js";
import { showLesson } from "./timeline.js";
import { count, deskOf, moment } from "./words.js";

const SPREADSHEET_ROWS = 1_048_575;

function midnight(input, daysLater) {
  if (!input.checkValidity()) throw new Error("A date is incomplete, or does not exist.");
  if (!input.value) return "";
  const [year, month, day] = input.value.split("-").map(Number);
  return new Date(year, month - 1, day + daysLater) / 1000;
}

export async function historyView(page) {
  const [{ learners }, { classes }] = await Promise.all([api("learners"), api("history_classes")]);
  const known = new Map(learners.sort(byName).map((each) => [each.subject, each]));
  const group = groupPicker([...learners, ...classes.map((each) => ({ group: each }))], "");
  const subject = choose([["", "Everyone"], ...learners.map((each) => [each.subject, [nameOf(each), each.group].filter(Boolean).join(", ")])], "");
  const [from, to] = [0, 1].map(() => h("input", { type: "date", min: "2000-01-01", max: "2999-12-31" }));
  const [exports, list] = [h("span.row"), h("div")];
  const taught = groupsOf(classes.map((each) => ({ group: each })));
  const summary = taught.length > 0 && button("Tasks across a class", () => showTaskSummary(taught, taught.find((each) => classKey(each) === classKey(group.value))));
  let latest = 0;

  function chosen() {
    const choice = { group: group.value, subject: subject.value, from_s: midnight(from, 0), to_s: midnight(to, 1) };
    if (from.value && to.value && from.value > to.value) throw new Error("“From” is later than “To”.");
    return choice;
  }

  function row(lesson, redraw) {
    const learner = known.get(lesson.subject) ?? { subject: lesson.subject, group: lesson.class };
    const [name, moved] = [nameOf(learner), classKey(learner.group) !== classKey(lesson.class)];
    return [moment(lesson.started_s), h("strong", name), [lesson.class, moved && h("small", `now ${learner.group || "none"}`)], h("span.whole", deskOf(lesson.unit)),
      lesson.ended_s ? `${Math.ceil((lesson.ended_s - lesson.started_s) / 60)} min` : "Running",
      button("Timeline", () => showLesson({ ...lesson, lesson: lesson.id, name }, !lesson.ended_s, redraw), "", { "aria-label": `Timeline of ${name}` })];
  }

  function show(choice, at, found) {
    const link = (name, label, kind) => h(`a.button${kind}`, { href: withQuery(`/api/teacher/${name}.csv`, { ...choice, zone: timeZone }), download: true }, label);
    fill(exports, found.observations > 0 && link("observations", "Export observations", ""), found.count > 0 && [link("practice", "Export practice", ""), link("tasks", "Export tasks", ""), link("events", "Export events", ".primary")]);
    fill(list, found.count ? [
      h("p.hint", `${count(found.count, "lesson")}, about ${count(found.events, "event")}. Each is deleted after ${found.retention_days} days. Exports hold pseudonyms, not names.`),
      found.events > SPREADSHEET_ROWS && h("p.banner", icon("warning"), "That is more rows than a spreadsheet holds. To open it in one, choose fewer dates."),
      h("div.card.flush", table(["Began", "Learner", "Class", "Desk", "Length", h("span.unseen", "Actions")], found.lessons.map((each) => row(each, () => draw(at))), ".cards")),
      h("div.actions", at > 0 && button("Newer", () => draw(at - 1)), (at + 1) * found.page_size < found.count && button("Older", () => draw(at + 1))),
    ] : empty("No stored lesson", Object.values(choice).some(Boolean) ? "None fits the class, learner and dates that you chose."
      : "A lesson is stored only with the learner’s consent to keep history."));
  }

  /** There is nothing to export until the list fits the filters, or it would be the last choice. */
  async function draw(at) {
    const turn = ++latest;
    fill(exports);
    try {
      const choice = chosen();
      const [found, observed] = await Promise.all([api(withQuery("history", { ...choice, page: at })), api(withQuery("observation_count", choice))]);
      if (turn === latest) show(choice, at, { ...found, observations: observed.count });
    } catch (error) {
      if (turn === latest) fill(list, h("div", { role: "alert" }, empty("These lessons could not be listed", sentence(error.message), button("Try again", () => draw(at)))));
    }
  }

  for (const control of [group, subject, from, to]) control.addEventListener("change", () => draw(0));
  // A half-typed date is no change to the browser, and would pass for no date.
  for (const control of [from, to]) control.addEventListener("keyup", () => (control.validity.badInput || !(control.value || exports.firstChild)) && draw(0));
  fill(page, heading("History", summary, exports), h("div.row.filters", field("Class", group), field("Learner", subject), field("From", from), field("To", to)), list);
  await draw(0);
}
