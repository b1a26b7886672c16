// The teacher's page: which view is shown, and to whom.

import { accountTools, logIn } from "./account.js";
import { button, fill, h, icon, main, masthead, request, sentence, sleep, toast } from "./dom.js";
import { glanceView } from "./glance.js";
import { historyView } from "./history.js";
import { libraryView } from "./library.js";
import { helpBell } from "./needs.js";
import { recordView } from "./record.js";
import { rosterView } from "./roster.js";
import { empty } from "./staff.js";
import { tabletsView } from "./tablets.js";
import { teachersView } from "./teachers.js";
import { unitsView } from "./units.js";

const VIEWS = {
  "#class": ["Class", glanceView],
  "#learners": ["Learners", rosterView],
  "#history": ["History", historyView],
  "#practice": ["Practice", libraryView],
  "#units": ["Units", unitsView],
};
const ADMIN_VIEWS = { ...VIEWS, "#tablets": ["Tablets", tabletsView], "#teachers": ["Teachers", teachersView], "#record": ["Record", recordView] };
const CHECK_EVERY_S = 1;
let [drawnFor, turn] = [undefined, 0];

const gist = (rights) => rights && JSON.stringify([rights.name, rights.admin, rights.observer, rights.every_class, rights.classes]);

function noClassNote({ admin, every_class: every, classes }) {
  const advice = admin ? "Give yourself one under Teachers." : "Ask an administrator to give you one.";
  return !every && !classes.length && h("p.banner.above", icon("warning"), `You have no class, so you see no learners. ${advice}`);
}

async function route() {
  const [page, mine] = [h("div"), ++turn];
  try {
    const session = await request("session");
    if (mine !== turn) return;
    const { rights } = session;
    drawnFor = gist(rights);
    for (const box of document.querySelectorAll("dialog")) box.close();
    if (!rights) {
      logIn(session, () => {
        if (!ADMIN_VIEWS[location.hash]) history.replaceState(null, "", "/");
        return route();
      });
      return;
    }
    if (rights.observer) {
      location.replace("/observe");
      return;
    }
    const views = rights.admin ? ADMIN_VIEWS : VIEWS;
    const current = views[location.hash] ? location.hash : "#class";
    masthead(Object.entries(views).map(([hash, [label]]) => [hash, label, hash === current]), accountTools(rights));
    document.title = `${views[current][0]} · affectd`;
    fill(main, VIEWS[current] && noClassNote(rights), page, helpBell()).focus({ preventScroll: true });
    await views[current][1](page, rights.name);
  } catch (error) {
    if (mine === turn) fill(main, empty("This page could not load", sentence(error.message), button("Try again", route)));
  }
}

/** Takes what a teacher may no longer see off a page that is already open. */
async function followRights() {
  for (;;) {
    await sleep(CHECK_EVERY_S);
    const before = drawnFor;
    const session = before && await request("session").catch(() => null);
    if (session && before === drawnFor && gist(session.rights) !== before) {
      await route();
      toast(session.rights ? "What you can see has changed." : "You have been logged out.");
    }
  }
}

addEventListener("hashchange", route);
route();
followRights();
