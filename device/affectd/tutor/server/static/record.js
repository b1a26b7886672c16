// The administrator's record of who viewed, exported or changed what.

import { button, choose, field, fill, guarded, h, sentence, table } from "./dom.js";
import { api, byName, empty, heading, nameOf, withQuery } from "./staff.js";
import { count, moment } from "./words.js";

const KINDS = { "": "Everything", viewed: "Views", exported: "Exports", changed: "Changes", signed_in: "Log-ins", refused: "Refusals" };
// For each route: what was done, and what it is called when it was refused.
const ACTIONS = {
  glance: ["Watched the class", "watch the class"],
  timeline: ["Viewed a timeline", "view a timeline"],
  history: ["Viewed the history", "view the history"],
  learners: ["Viewed the roster", "view the roster"],
  consents: ["Viewed a record of consent", "view a record of consent"],
  links: ["Showed learners’ links", "show learners’ links"],
  "events.csv": ["Exported events", "export events"],
  "practice.csv": ["Exported practice", "export practice"],
  "tasks.csv": ["Exported tasks", "export tasks"],
  task_summary: ["Viewed tasks across a class", "view tasks across a class"],
  "roster.csv": ["Exported the roster", "export the roster"],
  "observations.csv": ["Exported observations", "export observations"],
  round: ["Observed the class", "open the observers’ page"],
  observe: ["Noted or undid observations", "note observations"],
  held: ["Viewed restored learners", "view restored learners"],
  confirm_held: ["Confirmed restored learners", "confirm restored learners"],
  forget_held: ["Forgot restored learners", "forget restored learners"],
  start: ["Started lessons", "start lessons"],
  end: ["Ended lessons", "end lessons"],
  resume: ["Resumed a lesson", "resume a lesson"],
  seen: ["Marked a request as seen", "mark a request as seen"],
  help: ["Watched who needs help", "watch who needs help"],
  pair_tablet: ["Made a code to pair a tablet", "pair a tablet"],
  unpair_tablet: ["Unpaired a tablet", "unpair a tablet"],
  clear_unit: ["Ended a desk’s lesson", "end a desk’s lesson"],
  retire_unit: ["Retired a unit", "retire a unit"],
  save_learner: ["Saved a learner", "save a learner"],
  load_roster: ["Opened a roster file", "load a roster file"],
  forget: ["Forgot a learner", "forget a learner"],
  save_script: ["Saved a practice script"],
  add_picture: ["Added a picture"],
  remove: ["Removed a script or picture"],
  teachers: ["Viewed the teachers", "view the teachers"],
  save_teacher: ["Saved a teacher", "save a teacher"],
  remove_teacher: ["Removed a teacher", "remove a teacher"],
  record: ["Viewed this record", "view this record"],
  "record.csv": ["Exported this record", "export this record"],
  add_token: ["Added a program’s token"],
  remove_token: ["Removed a program’s token"],
  token: ["Used a token", "use a token that is unknown"],
  lesson: ["Viewed a lesson", "view a lesson"],
  stream: ["Followed events", "follow events"],
  post_task: ["Reported tasks", "report a task"],
  post_report: ["Passed on self-reports", "pass on a self-report"],
  post_roster: ["Loaded a roster", "load a roster"],
  setup: ["Set up the first account"],
  login: ["Logged in", "use a password that was wrong"],
  signin: ["Signed in with a school account", "sign in with an unknown school account"],
  password: ["Changed their password"],
};
const FIRST_NAMES = 3;

function what({ action, kind, detail }) {
  const plain = action.replaceAll("_", " ");
  const [done = sentence(plain), tried = plain] = ACTIONS[action] ?? [];
  return [kind === "refused" ? h("span.problem", `Refused: tried to ${tried}`) : done, detail && h("small.breaks", sentence(detail))];
}

function whom({ about, count: total, classes }) {
  const names = about.map(nameOf).sort();
  const unnamed = total - names.length;
  const all = [...names, unnamed > 0 && count(unnamed, "unnamed learner")].filter(Boolean).join(", ");
  const groups = sentence(classes.map((group) => group || "no class").join(", "));
  if (!total) return groups;
  return [names.length > FIRST_NAMES ? h("details", h("summary", count(total, "learner")), all) : all, h("small", groups)];
}

export async function recordView(page) {
  const [{ teachers }, { learners }] = await Promise.all([api("record"), api("learners")]);
  const options = (first, pairs) => choose([["", first], ...pairs], "");
  const controls = {
    teacher: options("Anyone", teachers.map((name) => [name, name])),
    kind: choose(KINDS, ""),
    subject: options("Anyone", learners.sort(byName).map((each) => [each.subject, `${nameOf(each)} ${each.group}`])),
  };
  const [exports, list] = [h("span.row"), h("div")];
  let latest = 0;

  /** `starts` holds, for each page that was turned, the entry before which the next one begins. */
  async function draw(starts = []) {
    const choice = Object.fromEntries(Object.entries(controls).map(([key, control]) => [key, control.value]));
    const turn = ++latest;
    fill(exports, h("a.button", { href: withQuery("/api/teacher/record.csv", choice), download: true }, "Save as CSV"));
    const { entries, days, page_size: size } = await api(withQuery("record", { ...choice, before: starts.at(-1) }))
      .catch((error) => { fill(list); throw error; });
    if (turn !== latest) return;
    fill(list, entries.length ? [
      h("p.hint", `Each entry is kept for ${days} days. A learner is unnamed if they have been forgotten, or are not in your classes.`),
      h("div.card.flush.record", table(["When", "Who", "What", "About"], entries.map((each) =>
        [h("span.whole", moment(each.at_s)), h("strong", each.teacher || "Someone"), what(each), whom(each)]), ".cards")),
    ] : empty("No entry", "Nothing in the record fits this choice."),
    h("div.actions", starts.length > 0 && button("Newer", () => draw(starts.slice(0, -1))),
      entries.length === size && button("Older", async () => { await draw([...starts, entries.at(-1).entry]); scrollTo(0, 0); })));
  }

  for (const control of Object.values(controls)) control.addEventListener("change", guarded(() => draw()));
  fill(page, heading("Record of access", exports),
    h("div.row.filters", field("Teacher", controls.teacher), field("Show", controls.kind), field("Learner", controls.subject)), list);
  await draw();
}
