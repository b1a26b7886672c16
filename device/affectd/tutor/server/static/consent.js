// How consent is shown, and forgetting a learner.

import { confirm, h, icon } from "./dom.js";
import { api, nameOf, tellOutcome } from "./staff.js";
import { SENSORS } from "./words.js";

export const CONSENTS = { ...SENSORS, store: "Keep history", pilot: "Pilot study" };

/** Which consent's withdrawal erases something: "store" erases all that was kept, and "pilot" only the pilot's part. */
export const erasedBy = (before, after) => ["store", "pilot"].find((key) => before?.[key] && after && !after[key]);

export const consentTags = (consent) => h("span.tags",
  !Object.keys(SENSORS).some((key) => consent[key]) && h("span.tag", "Self-report only"),
  Object.keys(CONSENTS).filter((key) => consent[key]).map((key) => h("span.tag.on", icon(key), CONSENTS[key])));

export function forget(learner, done) {
  confirm(`Forget ${nameOf(learner)}?`, [
    h("p", "This ends their lesson, and erases their name, consent and history here, and all that the units keep of them. A unit that is offline is told when it returns."),
    h("p.hint", "It cannot be undone, and does not reach files that were exported. Loading a roster will not add them again."),
  ], "Forget", async () => {
    tellOutcome("Erased here. Learners shows any unit that has yet to confirm.", await api("forget", { subject: learner.subject }));
    await done();
  });
}
