// The class at a glance.

import { button, fill, h, icon, meter, redraw, sentence, svg } from "./dom.js";
import { endLessons, explainLapses } from "./ending.js";
import { face, reportedFace } from "./face.js";
import { needsList } from "./needs.js";
import { showSlips } from "./slips.js";
import { startLessons } from "./start.js";
import { api, empty, groupPicker, groupsOf, heading, inClass, matches, poll, searchBox } from "./staff.js";
import { showLesson } from "./timeline.js";
import { ATTENTION, STATES, certainty, deskOf, percent, quote, seems, whyPaused } from "./words.js";

const PHASES = {
  pausing: ["Pausing", "The unit has yet to confirm"],
  down: ["Unit not working", "Its sense service is down"],
  twin: ["Not sensing", "Two units have this id"],
  offline: ["Unit offline", "No news of this lesson"],
  practice: ["Practising", "Acted emotions don’t count"],
  prompts: ["In the guided prompts", "These are not about the work"],
  behind: ["Catching up", "Its news is too old to show"],
  running: ["No recent news", "Waiting for the unit"],
};
const PAGE = 60;
const COUNTS = { ...Object.fromEntries(STATES.map((state) => [state, `seem ${state}`])), said: "told you", unknown: "can’t tell" };
const stateOf = (tile) => (tile.says ? "said" : tile.seems?.state ?? "unknown");
const isBehind = (tiles) => tiles.filter((tile) => tile.phase === "behind").length > Math.max(1, tiles.length / 2);

/** The last five minutes. Each state has a height of its own, as in the timeline. */
function ribbon(letters) {
  const slots = [...letters.padStart(30, "u")];
  return svg("svg.ribbon", { viewBox: "0 0 150 20", preserveAspectRatio: "none", "aria-hidden": "true" },
    STATES.filter((state) => letters.includes(state[0])).map((state) => svg("path", {
      "data-state": state,
      d: slots.map((letter, at) => (letter === state[0] ? `M${at * 5} ${2 + STATES.indexOf(state) * 4}h5` : "")).join(""),
    })));
}

function describe(tile) {
  const now = tile.seems;
  if (tile.phase === "paused") return ["Paused", whyPaused(tile.paused_by)];
  if (tile.says) {
    const [title, ...rest] = quote(tile.says).split(", ");
    return [title, sentence(rest[0] ?? (tile.says.word ? "their own word" : "their own picture"))];
  }
  if (!now) return PHASES[tile.phase];
  if (now.state === "unknown") return tile.senses ? [seems(now), sentence(ATTENTION[now.attention] ?? "the signs are weak")] : ["No report just now", "Self-report only"];
  const notes = [ATTENTION[now.attention], now.minutes > 0 && `for ${now.minutes} min`].filter(Boolean);
  return [seems(now), notes.length ? sentence(notes.join(", ")) : certainty(now.confidence), now.confidence];
}

function drawTile(tile) {
  const [title, note, confidence] = describe(tile);
  return [
    h("span.who", tile.says ? reportedFace(tile.says) : face(stateOf(tile)), h("span", h("strong", tile.name), h("small", deskOf(tile.unit))),
      tile.need && h("span.flag", icon("flag"), h("span.unseen", "May need help"))),
    h("span.state", h("strong", title), confidence && h("span.sure", meter(confidence), percent(confidence), h("span.unseen", " sure"))),
    h("small", note), tile.unsure_who && h("small", "Pilot on hold: is it still them?"), ribbon(tile.ribbon),
  ];
}

export function glanceView(page) {
  let [tiles, group, only, limit] = [[], sessionStorage.group ?? "", null, PAGE];
  const elements = new Map();
  const watcher = new IntersectionObserver((entries) => {
    for (const { target, isIntersecting } of entries) target.inView = isIntersecting;
    draw();
  }, { rootMargin: "300px" });
  const [warning, picker, tools, counts, grid, below] =
    [h("div", { role: "alert" }), h("span"), h("span.row"), h("div.counts"), h("div.tiles"), h("div")];
  const search = searchBox("Find name or desk", () => draw());
  const lapsed = h("div", { role: "status" });
  const showLapses = explainLapses(lapsed);
  const chosen = () => tiles.filter((tile) => inClass(tile, group) && matches(search, tile.name, tile.unit));
  const shown = () => chosen().filter((tile) => !only || stateOf(tile) === only);
  const [needs, updateNeeds] = needsList(open);

  function open(lesson) {
    const tile = tiles.find((each) => each.lesson === lesson);
    if (tile) showLesson(tile, true);
  }

  function drawGrid(visible) {
    const wanted = new Set(visible.map((tile) => tile.lesson));
    for (const [lesson, element] of elements) {
      if (!wanted.has(lesson)) { watcher.unobserve(element); element.remove(); elements.delete(lesson); }
    }
    let place = grid.firstChild;
    for (const tile of visible) {
      if (!elements.has(tile.lesson)) {
        elements.set(tile.lesson, button("", () => open(tile.lesson), ".tile"));
        watcher.observe(elements.get(tile.lesson));
      }
      const element = elements.get(tile.lesson);
      if (element === place) place = place.nextSibling;
      else grid.insertBefore(element, place);
      // Out of view, a name and a state are enough: for a search, or a screen reader.
      const gist = `${tile.name}: ${describe(tile)[0]}`;
      redraw(element, element.inView ? tile : gist, () => {
        element.dataset.state = stateOf(tile);
        element.classList.toggle("needy", Boolean(tile.need));
        return element.inView ? drawTile(tile) : gist;
      });
    }
  }

  function draw() {
    if (tiles.length && !groupsOf(tiles).includes(group)) group = "";
    const [all, visible] = [chosen(), shown()];
    search.hidden = !tiles.length;
    redraw(picker, groupsOf(tiles), () => groupsOf(tiles).length > 1 &&
      groupPicker(tiles, group, { onchange: (event) => { sessionStorage.group = group = event.target.value; draw(); } }));
    redraw(tools, visible.length > 0, () => visible.length > 0 && [
      button("Learners’ links", () => showSlips(shown().map((tile) => tile.lesson))), button("End lessons", () => endLessons(shown()))]);
    const totals = Object.keys(COUNTS).map((state) => [state, all.filter((tile) => stateOf(tile) === state).length]);
    for (const [at, [state, total]] of totals.entries()) {
      counts.children[at].setAttribute("aria-pressed", String(only === state));
      redraw(counts.children[at].querySelector("strong"), total, () => total);
    }
    counts.hidden = !tiles.length;
    drawGrid(visible.slice(0, limit));
    redraw(below, [tiles.length > 0, visible.length > 0, visible.length > limit], () => (tiles.length ? [
      !visible.length && h("p.hint", "Nobody matches."),
      visible.length > limit && button("Show everyone", () => { limit = Infinity; draw(); }),
      h("p.hint", "These are guesses, and often wrong. Each percentage is the unit’s own confidence, and each strip the last five minutes. Never use them for marks or discipline."),
    ] : empty("No lesson is running", "Add your class under Learners, with each one’s consent. Then start lessons here.", h("a.button", { href: "#learners" }, "Learners"))));
  }

  fill(counts, Object.entries(COUNTS).map(([state, label]) => button(
    [state === "said" ? icon("practice") : face(state), h("span", h("strong"), " ", h("small", label))],
    () => { only = only === state ? null : state; draw(); }, "", { "data-state": state })));
  counts.hidden = needs.hidden = search.hidden = true;
  fill(page, heading("Class at a glance", search, picker, tools, button([icon("plus"), "Start lessons"], () => startLessons(), ".primary")),
    warning, needs, lapsed, counts, grid, below);
  poll(page, "glance", 1, (found, error) => {
    const text = error ? `${error.message} Nothing here is live.`
      : !found.connected ? "The broker cannot be reached, so there is no news from the units."
        : found.fault ? `The server cannot use its disk: ${found.fault}. Events wait at the broker, so tiles may fall behind.`
          : isBehind(found.tiles) && "This page is behind: the server or the network is too busy. Raised hands and learners’ own reports still get through.";
    redraw(warning, text, () => text && h("p.banner", icon("warning"), text));
    showLapses(found?.lapses);
    tiles = found?.tiles ?? tiles.map((tile) => ({ ...tile, seems: null, says: null, phase: "running" }));
    if (found) needs.hidden = !tiles.length && !found.calls.length;
    updateNeeds(found?.calls);
    draw();
  });
}
