// Ending lessons, and explaining those that ended by themselves.

import { button, confirm, h, icon, redraw, request } from "./dom.js";
import { api, groupsOf, inClass, tellOutcome } from "./staff.js";
import { startLessons } from "./start.js";
import { count, deskOf, timeOfDay } from "./words.js";

const NAMED = 5;
const CAUSES = {
  time_up: "The time was up.",
  unit: "A unit ends its lesson when it restarts or loses power, and at its own time limit.",
  program_gone: "The learning program that started it has gone quiet, or has lost its token.",
};

const some = (names) => new Intl.ListFormat("en-GB").format(names.length > NAMED ? [...names.slice(0, NAMED), `${names.length - NAMED} more`] : names);
const lessonsOf = (people) => `${people.length > 1 ? "lessons" : "lesson"} of ${some(people.map((each) => each.name))}`;

/** Asks which of these lessons to end, class by class. At first they are all ticked. */
export function endLessons(tiles) {
  const ticks = new Map(tiles.map((tile) => [tile, h("input", { type: "checkbox", checked: true })]));
  function listing(title, members) {
    const all = h("input", { type: "checkbox", checked: true, onchange: () => members.forEach((tile) => { ticks.get(tile).checked = all.checked; }) });
    return members.length > 0 && h("fieldset", { onchange: () => { all.checked = members.every((tile) => ticks.get(tile).checked); } },
      h("legend", h("label.check", all, `${title}: ${count(members.length, "lesson")}`)),
      h("div.pairs.tight", members.map((tile) => h("label.check", ticks.get(tile), h("span", tile.name, h("small", deskOf(tile.unit)))))));
  }
  confirm("End these lessons?", [
    h("p", "Sensors close and the learners’ links stop working. Lessons without consent to store are then gone."),
    groupsOf(tiles).map((group) => listing(group, tiles.filter((tile) => inClass(tile, group)))),
    listing("No class", tiles.filter((tile) => !tile.group)),
  ], "End", async () => {
    const chosen = tiles.filter((tile) => ticks.get(tile).checked);
    if (!chosen.length) throw new Error("Tick the lessons to end.");
    tellOutcome(`Ended the ${lessonsOf(chosen)}.`, await api("end", { lessons: chosen.map((tile) => tile.lesson) }));
  });
}

/** Ends whatever lesson a unit is in. `status` is the unit's, and may name the lesson. */
export async function endAtDesk(unit, status) {
  const tile = (await api("glance")).tiles.find((each) => each.unit === unit);
  if (!tile && !(await request("session")).rights.every_class) throw new Error(`The lesson at ${deskOf(unit)} is not of one of your classes. Ask its teacher to end it.`);
  const whose = tile ? `the lesson of ${tile.name} at ${deskOf(unit)}` : `the lesson at ${deskOf(unit)}`;
  confirm(`End ${whose}?`, h("p", "Whoever started it, its sensors close."), "End", async () =>
    tellOutcome(`Ended ${whose}.`, await api("clear_unit", { unit, lesson: tile?.lesson ?? status?.terms?.lesson ?? "" })));
}

/** Returns a function that fills `element` with a word on each lesson that no teacher ended. */
export function explainLapses(element) {
  let [lapses, dismissed] = [[], JSON.parse(sessionStorage.dismissed ?? "[]")];
  function banner(text, found) {
    function dismiss() {
      dismissed = lapses.map((each) => each.lesson).filter((lesson) => dismissed.includes(lesson) || found.some((each) => each.lesson === lesson));
      sessionStorage.dismissed = JSON.stringify(dismissed);
      draw();
    }
    return found.length > 0 && h("div.banner.wraps", icon("warning"),
      h("span", `The ${lessonsOf(found)} ended by ${timeOfDay(found.at(-1).ended_s)}. ${text}`),
      h("span.row", button("Start again", () => startLessons(new Map(found.map((each) => [each.subject, each.unit])))), button("Dismiss", dismiss)));
  }
  function draw() {
    const found = lapses.filter((each) => !dismissed.includes(each.lesson));
    redraw(element, found, () => Object.entries(CAUSES).map(([cause, text]) => banner(text, found.filter((each) => each.cause === cause))));
  }
  return (found) => {
    lapses = found ?? lapses;
    draw();
  };
}
