// Each unit's health, those with a problem first.

import { button, confirm, fill, h, icon, redraw, table } from "./dom.js";
import { endAtDesk } from "./ending.js";
import { api, empty, heading, matches, poll, searchBox } from "./staff.js";
import { SENSORS, count, deskOf, whyPaused } from "./words.js";

const ALERTS = {
  certificate_expiring: "Its certificate expires soon", hot: "Too hot", store_failed: "Its learner store is damaged",
  outbox_in_memory: "Its disk is full or read-only", outbox_replaced: "Its outbox was damaged",
  panel_fault: "Its light or button has failed", short_of_cpu: "Too slow, so it leaves some of the camera's work out",
};
const SENSOR_STATES = { ok: "on", opening: "opening", closed: "off", failed: "failed", not_allowed: "not allowed" };
const PHASES = { idle: "Ready", running: "In a lesson", paused: "Paused" };
const PILOT = { keeping: "Keeps pilot data", unsure_who: "Pilot data waits for the learner to say who they are" };
const GONE = { revoked: "Revoked", retired: "Retired, but its card is not wiped" };
const PAGE = 100;

function problems({ unit, status, owed, seen, standing, absent_cards: absent }) {
  return [
    !status?.online && (GONE[standing] ?? (seen ? "Offline" : "Never seen")),
    status?.alerts?.includes("twin") && `Two units have the id ${deskOf(unit)}`,
    status?.online && !status.card && "Update it: it cannot stop by itself",
    status?.online && absent.length > 0 && "Its old card is not retired",
    status?.online && !status.lesson && "Its sense service is down",
    ...Object.entries(status?.sensors ?? {}).map(([kind, { state }]) => state === "failed" && `${SENSORS[kind]} failed`),
    ...(status?.alerts ?? []).map((alert) => ALERTS[alert]),
    status?.pilot === "failed" && "It cannot keep pilot data",
    status?.outbox?.depth > 10 && `${count(status.outbox.depth, "event")} waiting`,
    status?.outbox?.dropped > 0 && `${count(status.outbox.dropped, "event")} dropped`,
    owed.includes("end") && "Has yet to end a lesson",
    owed.includes("forget") && "Has yet to forget a learner",
  ].filter(Boolean);
}

function row({ unit, status, trouble, seen, room, certificate_expires: issued, absent_cards: absent }) {
  const expires = status?.certificate_expires ?? issued;
  const named = (verb) => ({ "aria-label": `${verb}: ${deskOf(unit)}`, "data-key": unit });
  const what = status?.online ? `the earlier card of ${deskOf(unit)}` : deskOf(unit);
  const retire = () => confirm(`Retire ${what}?`, [
    h("p", "Erasures will no longer wait for it. Its memory card may still hold learners’ reports and events."),
    h("p", h("strong", "Wipe or destroy that card."), " A unit that connects again comes back to this list."),
  ], "Retire", () => api("retire_unit", { unit }));
  return [
    [h("strong", deskOf(unit)), h("small", room || unit.split("/")[0])],
    trouble.length ? h("span.tags", trouble.map((text) => h("span.tag.warn", icon("warning"), text))) : h("span.tag.on", icon("tick"), "Healthy"),
    [PHASES[status?.lesson], status?.paused_by && h("small", whyPaused(status.paused_by)), PILOT[status?.pilot] && h("small", PILOT[status.pilot])],
    h("span.tags", Object.entries(status?.sensors ?? {}).filter(([, { state }]) => SENSOR_STATES[state]).map(([kind, { state }]) =>
      h(state === "ok" ? "span.tag.on" : "span.tag", `${SENSORS[kind]} ${SENSOR_STATES[state]}`))),
    status?.temperature_c != null && `${Math.round(status.temperature_c)} °C`,
    [status?.version, status?.lesson && !status.pilot && h("small", "Too old for a pilot")],
    expires && h("span.whole", new Date(expires).toLocaleDateString([], { dateStyle: "medium" })),
    [["running", "paused"].includes(status?.lesson) && button("End lesson", () => endAtDesk(unit, status), ".quiet", named("End lesson")),
      seen && (!status?.online || absent.length > 0) && button(status?.online ? "Retire old card" : "Retire", retire, ".quiet", named("Retire"))],
  ];
}

export function unitsView(page) {
  let [units, limit] = [[], PAGE];
  const [summary, list] = [h("p.hint"), h("div")];
  const search = searchBox("Find a unit", () => draw());
  function draw() {
    const found = units.filter(({ unit, room }) => matches(search, unit, room));
    redraw(list, [found.slice(0, limit), found.length], () => (units.length ? [
      h("div.card.flush", table(["Unit", "Health", "Lesson", "Sensors", "Heat", "Version", "Certificate until", h("span.unseen", "Actions")], found.slice(0, limit).map(row))),
      found.length > limit && button(`Show all ${found.length}`, () => { limit = Infinity; draw(); }),
    ] : empty("No unit has been seen", "A unit appears here as soon as it connects to the broker.")));
  }
  fill(page, heading("Units", search), summary, list);
  poll(page, "units", 2, (found, error) => {
    if (error) return fill(summary, `${error.message} Nothing here is live.`);
    units = found.units.map((each) => ({ ...each, trouble: problems(each) })).sort((a, b) => !a.trouble.length - !b.trouble.length);
    fill(summary, found.connected ? `${count(units.length, "unit")}, ${units.filter((each) => each.trouble.length).length} with a problem.`
      : "The broker cannot be reached. This is the last that was heard.");
    return draw();
  });
}
