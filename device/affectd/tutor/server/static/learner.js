// The learner's page.

import { calmMoment } from "./calm.js";
import { button, fill, h, icon, redraw } from "./dom.js";
import { settle } from "./entry.js";
import { face } from "./face.js";
import { runPrompts } from "./guided.js";
import { api, follow } from "./link.js";
import { reporter } from "./report.js";
import { sensesAnything, sensingCards } from "./sensing.js";
import { language, t } from "./texts.js";

const ANSWER_S = 120;
const TONES = { upset: "concerned", frustrated: "concerned", good: "cheerful" };

// Some voices run on their maker's servers, which must not hear a learner's feedback.
const localVoice = () => window.speechSynthesis?.getVoices().find((voice) => voice.localService && voice.lang.startsWith(language));

function readAloud(text) {
  speechSynthesis.cancel();
  speechSynthesis.speak(Object.assign(new SpeechSynthesisUtterance(text), { voice: localVoice() }));
}

const answerTo = ({ word, mood }) => ({
  tone: TONES[mood] ?? "warm",
  message: `${word ? t.tutor.said(t.feelings[word]) : t.tutor.shown} ${t.tutor.answers[mood]}`,
  at: Date.now(),
});

function greeting(view) {
  const promise = !view.guessing ? t.tutor.listening : view.phase === "running" ? t.tutor.guessing : t.tutor.resting;
  return { tone: "warm", message: `${t.tutor.hello(view.name)} ${promise}` };
}

follow((page, materials, first) => {
  const [speech, invitation, knowing, form] = [h("div.speech", { role: "status" }), h("div", { role: "status" }), h("section.card"), h("fieldset")];
  const [cards, updateCards] = sensingCards(materials.retention_days);
  const wanted = h("div", { role: "status" });
  const asking = h("section.card", { tabindex: -1 }, h("h2", t.report.question), wanted, form);
  const pilot = h("section.card");
  const calm = () => calmMoment(() => view);
  let [view, answer, outdated] = [first, null, null];

  function newReport() {
    settle(form, reporter(materials.emotions, {
      onsent(reply) {
        [answer, outdated] = [answerTo(reply), view.feedback?.offset_s];
        newReport();
        asking.focus({ preventScroll: true });
        drawSpeech();
      },
    }));
  }

  function drawSpeech() {
    const advice = view.phase === "running" && view.feedback?.offset_s !== outdated && view.feedback;
    if (advice || Date.now() - answer?.at > ANSWER_S * 1000) answer = null;
    const { tone, message, translations, action, at } = answer ?? (advice || greeting(view));
    const text = translations?.[language] ?? message;
    document.title = `${action ? "(1) " : ""}${t.lesson} · affectd`;
    redraw(speech, [text, at, advice?.offset_s, !localVoice()], () => [
      face(tone, t.tutor.name),
      h("div.bubble", h("p", action && h("span.eyebrow", t.actions[action]), text),
        localVoice() && button(icon("sound"), () => readAloud(text), ".quiet", { "aria-label": t.tutor.readAloud })),
    ]);
  }

  function drawInvitations() {
    const asked = Boolean(view.event?.data.wants_report);
    const invited = view.phase === "running" && sensesAnything(view) && !view.baseline && !sessionStorage.calmLater;
    asking.classList.toggle("wanted", asked);
    redraw(wanted, asked, () => asked && h("p.invite", t.report.wanted));
    const unsure = view.phase === "running" && view.pilot_state === "unsure_who" && h("div.invite",
      h("p", t.pilot.unsure(view.name || view.subject)), button(t.pilot.confirm, () => api("pause", { on: false }), ".primary"));
    redraw(invitation, [invited, !unsure], () => unsure || (invited && h("div.invite", h("p", h("strong", t.calm.invite), " ", t.calm.why),
      button(t.calm.later, () => { sessionStorage.calmLater = "yes"; drawInvitations(); }, ".quiet"),
      button(t.calm.start, calm, ".primary"))));
  }

  function drawKnowing() {
    const voting = view.personal === "voting" || view.event?.data.basis === "personal";
    knowing.hidden = !sensesAnything(view) || view.phase !== "running";
    redraw(knowing, [voting, view.prompts, view.baseline], () => [
      h("h2", t.knowing.title),
      h("p.hint", voting ? t.knowing.voting : view.prompts ? t.knowing.offer : view.ours && !view.store ? t.knowing.forgets : t.knowing.calmOnly),
      h("div.row", view.prompts && button(t.knowing.start, () => runPrompts(materials)), button(view.baseline ? t.calm.redo : t.calm.name, calm)),
    ]);
  }

  newReport();
  fill(page, h("h1.unseen", t.lesson), h("div.columns", h("div.stack", invitation, asking, pilot), h("div.stack", cards, knowing)),
    h("section.tutor", { "aria-label": t.tutor.name }, speech));
  return (latest) => {
    view = latest;
    form.disabled = ["paused", "pausing"].includes(view.phase);
    drawSpeech();
    drawInvitations();
    drawKnowing();
    pilot.hidden = !view.pilot;
    redraw(pilot, view.pilot, () => view.pilot && [h("h2", t.pilot.title), h("p", t.pilot.keeps, " ", t.pilot.watched), h("p.hint", t.pilot.why)]);
    updateCards(view);
  };
});
