// The observer's page. It walks round the class in the order of the desks, and is never told a guess.

import { accountTools, logIn } from "./account.js";
import { button, fill, h, icon, main, masthead, redraw, request, segments, sentence, sleep } from "./dom.js";
import { observationQueue } from "./observe-queue.js";
import { empty, groupPicker, groupsOf, inClass } from "./staff.js";
import { STATES, count } from "./words.js";

// For each code, the state whose colour it has.
const SCHEMES = {
  states: { label: "Five states", codes: Object.fromEntries(STATES.map((state) => [state, state])) },
  bromp: { label: "BROMP", codes: { concentrating: "interested", delight: "interested", confused: "confused", frustrated: "frustrated", bored: "bored" } },
};
const BEHAVIORS = { "on task": "On task", "on-task conversation": "Talks on task", "off task": "Off task", "gaming the system": "Games the system" };
const REFUSALS = {
  ended: "the lesson had ended", paused: "the learner had paused", too_many: "that lesson has too many",
  not_allowed: "that learner is no longer yours to observe",
};
const [REFRESH_S, SLOW_MS, SETTLE_MS] = [3, 2000, 500];

const { compare } = new Intl.Collator("en", { numeric: true });
const byDesk = (a, b) => compare(a.of[1], b.of[1]) || compare(a.of[2], b.of[2]);
const sameLesson = (a, b) => String(a?.of) === String(b?.of);
const newId = () => Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");

function roundPage(observer) {
  let [seats, current, behavior, group, reachable] = [null, null, "", "", true];
  let scheme = SCHEMES[localStorage.scheme] ? localStorage.scheme : "states";
  const [steps, lost] = [[], []]; // what can be undone, and why any note was not kept
  const [who, codes, picker, last] = [h("div.who", { role: "status" }), h("fieldset", { "aria-label": "How they seem" }), h("span"), h("p.hint")];
  const [saving, refusals, offline] = [h("p.hint", { role: "status" }), h("div", { role: "alert" }), h("div", { role: "status" })];
  const [skip, undo] = [button("Skip", () => moveOn()), button("Undo", takeBack)];
  const card = h("section.card", who, codes, h("div.moves", undo, skip));

  const save = observationQueue(observer, (waiting, reasons) => {
    redraw(saving, waiting, () => (waiting ? `${count(waiting, "note")} on this phone, waiting to be sent.` : "Everything is saved."));
    lost.push(...reasons);
    redraw(refusals, lost, () => lost.length > 0 && h("p.banner", icon("warning"),
      `${count(lost.length, "note")} could not be kept: ${[...new Set(lost)].map((each) => REFUSALS[each]).join("; ")}.`));
  });

  const inRound = () => (seats ?? []).filter((each) => inClass(each, group));
  const after = (seat) => inRound().find((each) => seat && byDesk(each, seat) > 0) ?? inRound()[0];

  function turnTo(seat) {
    [current, behavior] = [seat, ""];
    card.animate({ pointerEvents: ["none", "none"] }, SETTLE_MS); // a second tap was meant for the learner before
    codes.drawn = null;
  }

  function moveOn(observation) {
    steps.push({ seat: current, observation });
    turnTo(after(current));
    draw();
  }

  function note(state) {
    const offset = Math.min(Math.max(0, (Date.now() - current.originMs) / 1000), 1e6);
    const observation = { id: newId(), of: current.of, offset_s: offset, state, behavior };
    save(observation);
    moveOn(observation);
  }

  function takeBack() {
    const { seat, observation } = steps.at(-1);
    if (observation) save({ ...observation, state: null });
    steps.pop();
    turnTo(seat);
    draw();
  }

  function codeButtons() {
    const code = (state, label, colour) => button(label, () => note(state), "", { "data-state": colour, "data-key": state });
    return [
      scheme === "bromp" && segments("What they do", BEHAVIORS, behavior, (chosen) => { behavior = chosen; }),
      h("div.codes", Object.entries(SCHEMES[scheme].codes).map(([state, colour]) => code(state, sentence(state), colour)), code("?", "Cannot tell", "unknown")),
    ];
  }

  function draw() {
    if (!groupsOf(seats ?? []).includes(group)) group = "";
    const round = inRound();
    const same = round.find((each) => sameLesson(each, current));
    if (same) current = same;
    else if (current || round.length) turnTo(after(current));
    const [place, next, step] = [round.indexOf(current) + 1, after(current), steps.at(-1)];
    redraw(who, [current?.of, current?.name, current?.paused, place, round.length, next?.name, !seats], () => (current ? [
      h("p.eyebrow", `${place} of ${round.length} · ${current.of[2]}`), h("h1", current.name),
      h("p.hint", current.paused ? "They have paused. Skip them for now." : `Next: ${next.name}`),
    ] : [h("h1", seats ? "Nobody to observe" : "Loading"), seats && h("p.hint", "Learners who have consented to the pilot appear here when their lessons start.")]));
    redraw(codes, scheme, codeButtons);
    [codes.hidden, codes.disabled, skip.disabled, undo.disabled] = [!current, Boolean(current?.paused), !current, !step];
    fill(last, step && `Last: ${step.seat.name}, ${step.observation?.state.replace("?", "cannot tell") ?? "skipped"}.`);
    redraw(picker, [groupsOf(seats ?? []), group], () => groupsOf(seats ?? []).length > 1
      && groupPicker(seats, group, { onchange: ({ target }) => { group = target.value; draw(); } }));
    redraw(offline, reachable, () => !reachable && h("p.banner", icon("warning"), "No connection. Go on: your notes are sent when it is back."));
  }

  /** Sets each lesson's clock against the phone's. A slow answer tells the time badly, so it changes none. */
  async function refresh() {
    const askedMs = Date.now();
    const found = await request("teacher/round");
    if (found.observer !== observer) location.reload();
    const [nowMs, before] = [Date.now(), seats ?? []];
    seats = found.seats.sort(byDesk).map((seat) => {
      const known = nowMs - askedMs > SLOW_MS && before.find((each) => sameLesson(each, seat));
      return { ...seat, originMs: known?.originMs ?? nowMs - 1000 * seat.offset_s };
    });
  }

  const schemes = Object.fromEntries(Object.entries(SCHEMES).map(([key, { label }]) => [key, label]));
  const choose = (chosen) => { [localStorage.scheme, scheme, behavior] = [chosen, chosen, ""]; draw(); };
  fill(main, h("div.round", card, h("div", last, saving), offline, refusals, h("div.row", segments("Codes", schemes, scheme, choose), picker)));
  (async () => {
    for (;;) {
      draw();
      const failure = await refresh().catch((error) => error);
      if ([401, 403].includes(failure?.status)) return location.reload();
      reachable = !failure;
      draw();
      await sleep(REFRESH_S);
    }
  })();
}

async function open() {
  try {
    const session = await request("session");
    if (!session.rights) return logIn(session, open, "Observers’ log-in");
    masthead([], accountTools(session.rights));
    document.title = "Observer · affectd";
    if (session.rights.observer) return roundPage(session.rights.name);
    return fill(main, h("div.card", h("h1", "This page is for observers"),
      h("p", "An observer must not see the desks’ guesses, so each has an account of their own. An administrator can add one under Teachers."),
      h("a", { href: "/" }, "Go to the teacher’s page")));
  } catch (error) {
    return fill(main, empty("This page could not load", sentence(error.message), button("Try again", open)));
  }
}

open();
