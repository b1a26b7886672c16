// An observer's notes on their way to the server. Each stays on this device until it is confirmed.
// The server knows a repeat by its id, so sending one twice does no harm.

import { request, sleep } from "./dom.js";

const [BATCH, ANSWER_S, RETRY_S] = [100, 10, 2];

/** `onchange` gets the number that wait, and the reasons for any that the server has just refused. */
export function observationQueue(observer, onchange) {
  const prefix = `observation:${observer}:`; // a key for each, so that two tabs cannot overwrite each other's
  const waiting = () => Object.keys(localStorage).filter((key) => key.startsWith(prefix));
  let wake = () => {};

  async function sendSome() {
    const sent = waiting().slice(0, BATCH).map((key) => [key, localStorage[key]]);
    const posted = request("teacher/observe", { observer, observations: sent.map(([, text]) => JSON.parse(text)) });
    const answer = await Promise.race([posted.catch(() => null), sleep(ANSWER_S)]);
    if (!answer) return sleep(RETRY_S);
    for (const [key, text] of sent) if (localStorage[key] === text) delete localStorage[key]; // unless it was undone meanwhile
    const made = sent.map(([, text]) => JSON.parse(text)).filter((each) => each.state);
    return onchange(waiting().length, made.map(({ id }) => answer.refused[id]).filter(Boolean));
  }

  (async () => {
    onchange(waiting().length, []);
    for (;;) await (waiting().length ? sendSome() : new Promise((resolve) => { wake = resolve; }));
  })();
  addEventListener("storage", () => { wake(); onchange(waiting().length, []); });
  addEventListener("beforeunload", (event) => waiting().length && event.preventDefault());

  return (observation) => {
    localStorage[prefix + observation.id] = JSON.stringify(observation);
    onchange(waiting().length, []);
    wake();
  };
}
