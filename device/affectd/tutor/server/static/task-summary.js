// Which items and skills went with confusion or frustration across a class. It never shows one learner.

import { choose, dialog, field, fill, h, meter, sentence, table } from "./dom.js";
import { api, withQuery } from "./staff.js";

const BANDS = ["Few or none", "Some", "Half or more"];
const MONTHS = 12;

function months() {
  const now = new Date();
  return Array.from({ length: MONTHS }, (_, ago) => {
    const first = new Date(now.getFullYear(), now.getMonth() - ago);
    return [`${first.getFullYear()}-${String(first.getMonth() + 1).padStart(2, "0")}`, first.toLocaleDateString([], { month: "long", year: "numeric" })];
  });
}

const cell = (band, state) => h("span.band", { "data-state": state }, meter([0, 0.5, 1][band]), band ? h("strong", BANDS[band]) : BANDS[band]);

function listing(noun, rows, most) {
  return rows.length > 0 && [h("h3", `${noun}s`),
    table([noun, "Learners counted", "Seemed confused", "Seemed frustrated", "Not right at first"], rows.map((row) =>
      [h("span.breaks", h("bdi", row.name)), row.learners, cell(row.confused, "confused"), cell(row.frustrated, "frustrated"), cell(row.missed, "neutral")]), ".bands"),
    rows.length === most && h("p.hint", `Only the first ${most} are listed.`)];
}

const LIMITS = [
  "These are guesses from sensors, with the learners’ own reports. They miss a good deal, so “Few or none” does not show that a task went well.",
  "A feeling that went with a task may have another cause, such as the task before. Wrong answers also make a unit lean towards confused or frustrated.",
  "Learners count only with consent to keep history, once their lesson has ended, and if enough was sensed. Each counts once, with the month’s first such lesson.",
  "So that no figure shows one child, learners are counted in fives, and there are no exact numbers. “Some” is from a fifth of them, and at least two.",
];

export function showTaskSummary(classes, chosen) {
  const [group, month] = [choose(classes.map((each) => [each, each]), chosen), choose(months())];
  const list = h("div.stack", { "aria-live": "polite" });
  let latest = 0;

  async function draw() {
    const turn = ++latest;
    list.setAttribute("aria-busy", "true");
    const content = await api(withQuery("task_summary", { group: group.value, month: month.value })).then(
      ({ items, skills, group_size: size, max_rows: most }) => (items.length + skills.length
        ? [listing("Skill", skills, most), listing("Item", items, most)]
        : h("p", `Nothing to show yet. An item or a skill appears once ${size} learners of this class have worked on it in this month.`)),
      (error) => h("p.banner", { role: "alert" }, sentence(error.message)));
    if (turn !== latest) return;
    fill(list, content).removeAttribute("aria-busy");
    for (const each of list.querySelectorAll(".scroll")) each.tabIndex = 0;
  }

  for (const control of [group, month]) control.addEventListener("change", draw);
  dialog("Tasks across a class", () => [h("div.row.filters", field("Class", group), field("Month", month)), list,
    h("h3", "What this cannot tell"), h("ul.hint", LIMITS.map((each) => h("li", each)))], ".wide");
  return draw();
}
