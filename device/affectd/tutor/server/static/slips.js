// The links to learners' pages, on the screen and as slips of paper.

import { button, dialog, fill, h, icon } from "./dom.js";
import { api } from "./staff.js";
import { deskOf } from "./words.js";

/** `warning` stands above them, on the screen only. */
export async function showSlips(lessons, { renew = false, warning = "" } = {}) {
  const { origin, slips } = await api(renew ? "links?renew" : "links", { lessons });
  if (!slips.length) throw new Error("That lesson has ended, so it has no link.");
  const copy = async (link, { target }) => { await navigator.clipboard.writeText(link); fill(target, "Copied"); };
  const slip = ({ name, unit, code, pilot }, ...more) => h("div.slip",
    h("strong", name), h("small", deskOf(unit), h("br"), `${origin}/learn`), h("code", code.match(/.{4}/g).join("-")),
    pilot && h("small", "This lesson is part of a pilot study. Your page says what is kept."), more);
  const box = dialog("Learners’ links", (self) => [
    warning && h("p.banner", icon("warning"), warning),
    h("p.hint", "Give each learner only their own. It opens that one lesson, and stops working when the lesson ends."),
    h("div.slips", slips.map((each) => slip(each, h("div.row",
      h("a.button", { href: `/learn#${each.code}`, target: "_blank", rel: "noopener", "aria-label": `Open ${each.name}’s page` }, "Open"),
      button("Copy link", (event) => copy(`${origin}/learn#${each.code}`, event), ".quiet"))))),
    h("div.actions.pinned",
      lessons.length === 1 && button("Replace this link", async () => { await showSlips(lessons, { renew: true }); self.close(); }),
      button("Print slips", () => print(), ".primary")),
  ], ".wide");
  // A dialog is laid out over the page and not on it, so paper gets a copy of its own.
  const paper = h("div.paper", slips.map((each) => slip(each)));
  document.body.append(paper);
  box.addEventListener("close", () => paper.remove());
}
