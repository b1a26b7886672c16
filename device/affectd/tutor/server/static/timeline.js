// One lesson over time. Each state has a lane of its own, so colour is never needed to read it.

import { forget } from "./consent.js";
import { button, confirm, dialog, fill, h, redraw, sentence, svg, table } from "./dom.js";
import { showSlips } from "./slips.js";
import { api, poll, tellOutcome, withQuery } from "./staff.js";
import { ACTIONS, EXPRESSIONS, QUESTIONS, STATES, count, deskOf, moment, percent, quote, recognised, span, timeOfDay } from "./words.js";

const HOLDS_S = 11; // a longer gap is a pause or an outage
const LANES = { ...Object.fromEntries(STATES.map((state) => [state, sentence(state)])), unknown: "Can’t tell", said: "Own report", acted: "Practising", imagined: "Imagining", away: "Looking away" };
const [LEFT, RIGHT, LANE, TOP] = [104, 800, 27, 22];
// Each outcome has a shape of its own, drawn around its place in the lane of tasks.
const OUTCOMES = {
  right: ["Right", "✓", "m-5 0l3.5 4 6.5-9"], wrong: ["Wrong", "✕", "m-4-4l8 8m0-8l-8 8"],
  hint: ["Took a hint", "○", "m-4.5 0a4.5 4.5 0 0 0 9 0a4.5 4.5 0 0 0-9 0"], skipped: ["Skipped", "»", "m-5-4l4 4-4 4m6-8l4 4-4 4"],
};
const TASKS_LISTED = 500;

const NOTES = {
  task: ({ outcome, item, skill, kind, time_on_task_s: tookS }) => h("span.breaks", OUTCOMES[outcome][0], item ? [": ", h("bdi", item)] : ".",
    h("small", [skill && h("bdi", skill), kind, tookS !== null && `took ${span(tookS)}`].filter(Boolean).map((part, at) => [at > 0 && " · ", part]))),
  feedback: ({ action, message }) => `${ACTIONS[action]}: ${message}`,
  hand: () => "Asked for help.",
  report: (report) => `${report.imagined ? "About an imagined prompt, not the work. " : ""}${quote(report)}.`,
  tablet: () => "Their name was confirmed on the desk’s tablet.",
  attempt: (tried) => `${tried.script}, “${EXPRESSIONS[tried.asked]}”: ` + (tried.own_view
    ? `${tried.own_view.replace("_", " ")}, by their own view.`
    : `face: ${recognised(tried.face, tried.face_confidence)}; voice: ${recognised(tried.voice, tried.voice_confidence)}.`),
  answers: ({ answers }) => Object.entries(answers).map(([key, value]) => `${QUESTIONS[key]} ${value} of 7.`).join(" "),
};

/** A lane with a mark where each task ended, and a line back to where it began if that is known. */
function taskLane(tasks, x, y) {
  const lines = tasks.map(({ offset_s: endS, time_on_task_s: tookS }) => (tookS ? `M${x(Math.max(0, endS - tookS))} ${y - 2}H${x(endS)}` : ""));
  return svg("g.tasks", svg("path.rule", { d: `M${LEFT} ${y}H${RIGHT}` }), svg("text", { x: 0, y: y - 6 }, "Tasks"),
    svg("text", { x: 848, y: y - 6, "text-anchor": "end" }, String(tasks.length)), svg("path.took", { d: lines.join("") }),
    tasks.map(({ offset_s: offsetS, outcome, item }) => svg(`path.outcome-mark.${outcome}`, { d: `M${x(offsetS)} ${y - 13}${OUTCOMES[outcome][2]}` },
      svg("title", [OUTCOMES[outcome][0], item].filter(Boolean).join(": ")))));
}

function chart(events, notes, tasks) {
  const endS = Math.max(60, (events.at(-1)?.[0] ?? 0) + 1, notes.at(-1)?.offset_s ?? 0, tasks.at(-1)?.offset_s ?? 0);
  const x = (seconds) => (LEFT + (seconds / endS) * (RIGHT - LEFT)).toFixed(1);
  const lanes = Object.fromEntries(Object.keys(LANES).map((lane, at) => [lane, { y: TOP + (at + 1) * LANE, bars: "", seconds: 0 }]));
  let totalS = 0;
  events.forEach(([offsetS, state, confidence, basis, attention, acted], at) => {
    const untilS = Math.min(events[at + 1]?.[0] ?? offsetS + 1, offsetS + HOLDS_S);
    function mark(lane, share) {
      lanes[lane].bars += `M${x(offsetS)} ${lanes[lane].y}v${-share * (LANE - 6)}H${x(untilS)}V${lanes[lane].y}z`;
      lanes[lane].seconds += untilS - offsetS;
    }
    totalS += untilS - offsetS;
    if (acted || basis === "self_report") mark(["said", "acted", "imagined"][acted], 0.3);
    else mark(state, confidence || 0.3);
    if (attention === "off_screen" || attention === "absent") mark("away", 0.3);
  });
  const stepS = [15, 30, 60, 120, 300, 600, 1200, 3600].find((step) => endS / step <= 8) ?? Math.ceil(endS / 28800) * 3600;
  const bottom = TOP + (Object.keys(LANES).length + Math.sign(tasks.length)) * LANE;
  totalS ||= 1; // there may be only tasks so far
  const summary = Object.entries(lanes).map(([lane, { seconds }]) => `${LANES[lane]} ${percent(seconds / totalS)}`).join(", ");
  return svg("svg.timeline", { viewBox: `0 0 850 ${bottom + 26}`, role: "img", "aria-label": `Share of the time: ${summary}${tasks.length ? `. ${count(tasks.length, "task")}, listed below` : ""}` },
    Array.from({ length: Math.floor(endS / stepS) + 1 }, (_, at) => [
      svg("path.rule", { d: `M${x(at * stepS)} ${TOP}V${bottom + 4}` }),
      svg("text", { x: x(at * stepS), y: bottom + 20, "text-anchor": "middle" }, at ? span(at * stepS) : "start")]),
    Object.entries(lanes).map(([lane, { y, bars, seconds }]) => svg("g", { "data-state": lane },
      svg("path.rule", { d: `M${LEFT} ${y}H${RIGHT}` }), svg("text", { x: 0, y: y - 6 }, LANES[lane]),
      svg("text", { x: 848, y: y - 6, "text-anchor": "end" }, percent(seconds / totalS)),
      svg("path.bars", { d: bars }))),
    tasks.length > 0 && taskLane(tasks, x, bottom),
    notes.map((note) => svg("path.note", { d: `M${x(note.offset_s)} ${TOP - 4}l-5-9h10z` })));
}

/** `live` lessons keep updating, and can be ended from here. */
export function showLesson({ unit, lesson, name, subject, store = true, missed = 0, paused_by: pausedBy = [], own_pause: ownPause, unsure_who: unsureWho }, live, changed = () => {}) {
  const [about, drawing, listing] = [h("p.hint"), h("div.scroll", { tabindex: 0, role: "group", "aria-label": "Timeline" }), h("div")];
  const legend = h("span");
  function show(found, error) {
    if (error) return fill(drawing, h("p.banner", error.message)) && error.status === 404 && fill(listing);
    const { events, tasks } = found;
    const notes = [...found.notes, ...found.reports].sort((a, b) => a.offset_s - b.offset_s);
    fill(about, [deskOf(unit), `began ${moment(found.started_s)}`, store ? "stored, with consent" : "kept only until it ends", missed && `${count(missed, "event")} lost`].filter(Boolean).join(" · "));
    fill(drawing, events.length + tasks.length ? chart(events, notes, tasks) : h("p", "No event has come yet."));
    fill(legend, tasks.length > 0 && ` Tasks: ${Object.values(OUTCOMES).map(([name, sign]) => `${sign}\u00a0${name.toLowerCase()}`).join(", ")}.`,
      tasks.length > TASKS_LISTED && ` Only the last ${TASKS_LISTED} are listed.`);
    const entries = [...notes, ...tasks.slice(-TASKS_LISTED).map((task) => ({ offset_s: task.offset_s, kind: "task", details: task }))].sort((a, b) => a.offset_s - b.offset_s);
    return redraw(listing, [notes.length, tasks.length], () => entries.length > 0 &&
      table(["When", "What happened"], entries.map((note) => [
        h("span.whole", timeOfDay(found.started_s + note.offset_s), h("small", `after ${span(note.offset_s)}`)), NOTES[note.kind](note.details)]).reverse()));
  }
  const box = dialog(name, (self) => [about, drawing,
    h("p.hint", "How they seemed. A taller bar is a surer guess, and a gap is a pause or an outage. ▼ marks an entry below.", legend),
    listing, h("div.actions.pinned",
      button("Forget this learner", () => forget({ name, subject }, () => { self.close(); return changed(); }), ".quiet"),
      live && !ownPause && (unsureWho || pausedBy.some((reason) => ["empty_seat", "tutor"].includes(reason))) && button(`${name} is back: resume`, async () => {
        await api("resume", { lessons: [lesson] });
        self.close();
      }, ".primary"),
      live && button("Learner’s link", () => showSlips([lesson])),
      live && button("End lesson", () => confirm(`End the lesson of ${name}?`, h("p", "Sensors close, and their link stops working."), "End", async () => {
        tellOutcome(`Ended the lesson of ${name}.`, await api("end", { lessons: [lesson] }));
        self.close();
        await changed();
      })))], ".wide");
  poll(box, withQuery("timeline", { unit, lesson }), live ? 2 : 60, show);
}
