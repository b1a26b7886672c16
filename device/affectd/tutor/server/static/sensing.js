// For the learner: what is being sensed, and what is sent.

import { fill, h, icon, meter, redraw } from "./dom.js";
import { face, reportedFace } from "./face.js";
import { senses } from "./link.js";
import { language, t } from "./texts.js";
import { STATES, percent } from "./words.js";

const KINDS = Object.keys(t.sensors.names);
const NEVER_ON = ["not_fitted", "not_allowed"];
export const sensesAnything = (view) => KINDS.some((kind) => senses(view, kind));

/** Whether it is on (null if nobody knows), and why. */
function sensorState(view, kind) {
  const said = view.sensors[kind];
  if (NEVER_ON.includes(said)) return [false, t.sensors[said]];
  const state = view.unreachable || view.out_of_reach || view.phase === "unreachable" ? null : said;
  if (view.phase !== "paused" && (state === "ok" || state === "opening")) return [true, t.sensors.uses[kind]];
  if (view.ours && !view.opened.includes(kind)) return [false, view.consented.includes(kind) ? t.sensors.unused : t.sensors.noConsent];
  if (state === "failed") return [false, t.sensors.failed];
  if (view.phase === "paused") return [false, t.sensors.paused];
  return state && !view.ours ? [false, t.sensors.unused] : [null, t.sensors.silent];
}

function gist(view) {
  const now = view.event?.data;
  const line = (title, text, state = "unknown", drawn = face(state)) =>
    h("div.guess", { "data-state": state }, drawn, h("div", h("strong", title), h("small", text)));
  if (!now) return line(t.sent.nothing, view.phase === "paused" ? t.sent.paused : t.sent.waiting);
  if (now.expressions || now.imagined) return line(t.sent.pretending, t.sent.notCounted);
  if (view.says) return line(view.says.word ? t.sent.said(t.feelings[view.says.word]) : t.sent.shown, t.sent.holds, "said", reportedFace(view.says));
  if (!view.guessing) return line(t.sent.noGuess, t.sent.onlyTold);
  return now.state === "unknown" ? line(t.sent.unknown, t.sent.weak) : line(t.sent.seem[now.state], t.sent.guess, now.state);
}

/** The last event, in words and bars. */
function everything({ event, guessing }) {
  if (!event) return h("p.hint", t.sent.nothing);
  const now = event.data;
  const bar = (label, share, state) => h("li", { "data-state": state }, h("span", label), meter(share), h("span", percent(share)));
  const guessed = guessing && now.basis !== "self_report" && now.cues.length > 0;
  return [
    now.cues.length > 0 && h("ul.shares",
      guessed && STATES.map((state) => bar(t.feelings[state], now.states[state], state)),
      Object.entries(now.pad).map(([axis, value]) => bar(`${t.report[axis][1]} – ${t.report[axis][2]}`, (value + 1) / 2))),
    h("p.hint", [
      t.sent.attention[now.attention], t.expressions[now.expression] && t.sent.expression(t.expressions[now.expression]),
      now.cues.length && t.sent.from(new Intl.ListFormat(language).format(now.cues.map((cue) => t.sent.cues[cue]))),
      t.sent.lasted(Math.round(now.since_s)), t.sent.alias(event.subject),
    ].filter(Boolean).join(" ")),
  ];
}

export function sensingCards(retentionDays) {
  const [sensors, guessed, keeping, whole] = [h("ul.sensors"), h("div"), h("p.hint"), h("div")];
  const cards = [
    h("section.card", h("h2", t.sensors.title), sensors, h("p.hint", t.sensors.promise)),
    h("section.card", h("h2", t.sent.title), guessed, keeping, h("details", h("summary", t.sent.more), whole)),
  ];
  function update(view) {
    const states = KINDS.map((kind) => [kind, ...sensorState(view, kind)]);
    redraw(sensors, states, () => states.map(([kind, on, why]) =>
      h("li", icon(kind), h("div", h("strong", t.sensors.names[kind]), h("small", why)),
        on ? h("span.tag.on", t.sensors.on) : h("span.tag", on === null ? "?" : t.sensors.off))));
    fill(guessed, gist(view));
    redraw(keeping, [view.store, view.pilot], () => `${t.sent.marks} ${view.store ? t.sent.kept(retentionDays) : view.pilot ? t.pilot.onlyThere : t.sent.notKept}`);
    fill(whole, everything(view));
  }
  return [cards, update];
}
