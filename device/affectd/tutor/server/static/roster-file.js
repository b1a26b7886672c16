// Loading a roster file: what each column is, whom each row is about, and what would change.

import { CONSENTS, consentTags, erasedBy } from "./consent.js";
import { button, choose, clearError, dialog, field, fill, h, icon, sentence, showError, table } from "./dom.js";
import { api, nameOf, tellOutcome, withQuery } from "./staff.js";
import { count } from "./words.js";

const MAX_BYTES = 2_000_000;
const PAGE = 100;
const DETAILS = { name: "Name", group: "Class", desk: "Desk", school_id: "School ID" };
const USES = {
  "": "Ignored", name: "Name, or first name", surname: "Last name", school_id: "School ID", subject: "Pseudonym",
  group: "Class", desk: "Usual desk", role: "Role: staff are left out",
  ...Object.fromEntries(Object.entries(CONSENTS).map(([key, label]) => [key, `Consent: ${label}`])),
};
const [SAME, NEW, SKIP] = ["=same", "=new", "=skip"];

const isOpen = (row) => row.maybe.length > 0 && !row.answer;
const erases = ({ before, after }) => erasedBy(before?.consent, after?.consent);
const titleOf = ({ heading }, at) => heading || `Column ${at + 1}`;

function changes({ before, after }) {
  if (!before || !after) return [];
  const withdrawn = (key) => (key === "store" || key === "pilot" ? "withdrawn, which erases it" : "withdrawn");
  return [
    ...Object.keys(CONSENTS).filter((key) => before.consent[key] !== after.consent[key])
      .map((key) => `${CONSENTS[key]}: ${after.consent[key] ? "given" : withdrawn(key)}`),
    ...Object.keys(DETAILS).filter((key) => before[key] !== after[key])
      .map((key) => `${DETAILS[key]}: ${before[key] || "none"} → ${after[key] || "none"}`),
  ];
}

/** Rows that need a look come first: doubts, then what is refused, changed, new and the same. */
const urgency = (row) => [row.maybe.length, row.withheld.length || row.skip, changes(row).length, !row.before, true].findIndex(Boolean);

function summary(rows) {
  const totals = {
    new: (row) => row.after && !row.before, changed: (row) => changes(row).length > 0,
    unchanged: (row) => row.before && !changes(row).length, "left out": (row) => row.skip, "to decide": isOpen,
  };
  return Object.entries(totals).map(([label, holds]) => [rows.filter(holds).length, label])
    .filter(([total]) => total).map(([total, label]) => `${total.toLocaleString("en")} ${label}`).join(", ");
}

function outcome(row, answer) {
  const options = [["", "Who is this?"], ...row.maybe.map((each) => [each.subject, `${nameOf(each)} of ${each.group || "no class"} (${each.school_id || each.subject})`]),
    [NEW, "Another learner: add them"], [SKIP, "Leave this row out"]];
  return [
    row.maybe.length > 0 && choose(options, row.answer, { "aria-label": `Who is ${row.name}?`, "data-key": `row-${row.line}`, onchange: ({ target }) => answer(row.line, target.value) }),
    row.skip && h("div", h("strong", "Left out. "), row.skip),
    row.after && h("div", row.before ? changes(row).join("; ") || "No change" : "New"),
    row.withheld.length > 0 && h("small.problem", `${row.withheld.map((key) => CONSENTS[key]).join(", ")}: not given, because of a withdrawal under this name. Only Edit can give it.`),
  ];
}

const rowCells = (row, answer) => [
  [h("strong", row.after?.name || row.name), h("small", `line ${row.line}`)],
  row.after?.group ?? row.group, h("span.whole", row.after?.desk ?? row.desk), row.after && consentTags(row.after.consent), outcome(row, answer),
];

/** The part of the preview in which the teacher says how to read the file. */
function layout({ columns, sheets, sheet, header_line: line }, reread) {
  function use(at, chosen) {
    const uses = columns.map((each, index) => (index === at ? chosen : each.use === chosen ? "" : each.use));
    reread({ uses: `${uses.join()},` });
  }
  return [
    h("div.pairs", columns.map((each, at) => (each.heading || each.example) && field(titleOf(each, at),
      choose(USES, each.use, { "aria-label": `Column ${each.heading || at + 1}`, "data-key": `column-${at}`, onchange: ({ target }) => use(at, target.value) }),
      each.example && `such as ${each.example}`))),
    h("div.pairs",
      field("Line of the headings", h("input", { type: "number", min: 0, max: 100, value: line, "data-key": "line", onchange: ({ target }) => reread({ header_line: target.value, uses: "" }) }), "0 if there are none."),
      sheets.length > 1 && field("Sheet", choose(sheets.map((each) => [each, each]), sheet, { "data-key": "sheet", onchange: ({ target }) => reread({ sheet: target.value, header_line: "", uses: "" }) }))),
  ];
}

function notes({ columns, sheets, sheet }) {
  const ignored = columns.flatMap((each, at) => (!each.use && (each.heading || each.example) ? [`“${titleOf(each, at)}”`] : []));
  const unread = Object.keys(CONSENTS).filter((key) => !columns.some((each) => each.use === key)).map((key) => CONSENTS[key]);
  return [
    sheets.length > 1 && h("p", `Only the sheet “${sheet}” is read, of ${sheets.length}. Choose another under Columns.`),
    ignored.length > 0 && h("p", `Ignored columns: ${ignored.join(", ")}.`),
    unread.length > 0 && h("p.hint", `No column gives consent for: ${unread.join(", ")}. That stays as it is, and a new learner has none.`),
  ];
}

export async function loadRoster(file, done) {
  const content = new Blob([await file.slice(0, MAX_BYTES + 1).arrayBuffer()]);
  let [options, answers, limit, latest] = [{}, {}, PAGE, 0];
  const send = (more) => api(withQuery("load_roster", { ...options, answers: JSON.stringify(answers), ...more }), content);
  const preview = (more) => send(more).catch((error) => ({ columns: [], sheets: [], ...error, problem: error.message, rows: [] }));
  let plan = await preview();
  const [top, columns, doubts, list, erasing] = [h("div.stack", { role: "status" }), h("div.stack"), h("div"), h("div.stack"), h("div")];
  const chooser = h("details", h("summary", "Columns: check or change what each holds"), columns);
  const group = field("Class of these learners", h("input", { name: "group", maxlength: 80, onchange: ({ target }) => reread({ group: target.value }) }), "For the rows that name none.");
  const agreed = h("input", { type: "checkbox" });

  async function refresh() {
    const turn = ++latest;
    list.setAttribute("aria-busy", "true");
    const found = await preview();
    if (turn !== latest) return;
    list.removeAttribute("aria-busy");
    clearError(list.closest("dialog"));
    plan = found;
    draw();
  }
  function reread(more) {
    [options, answers] = [{ ...options, rest: "", ...more }, {}];
    return refresh();
  }
  function answer(line, value) {
    answers[line] = value;
    return refresh();
  }

  function draw() {
    const focused = document.activeElement.dataset.key;
    const rows = plan.rows.map((row) => [urgency(row), row]).sort(([a], [b]) => a - b).map(([, row]) => row);
    const [doubtful, erased] = [rows.filter((row) => row.maybe.length).length, rows.filter(erases)];
    fill(top, plan.problem ? h("p.banner", icon("warning"), sentence(plan.problem)) : [h("p", h("strong", `${count(rows.length, "row")}: ${summary(rows)}.`)), notes(plan)]);
    fill(columns, layout(plan, reread));
    chooser.hidden = !plan.columns.length && plan.header_line === undefined;
    chooser.open ||= Boolean(plan.problem);
    group.hidden = !options.group && !plan.classless;
    fill(doubts, doubtful > 0 && h("div.banner.wraps", h("span", `${count(doubtful, "row")} could be someone who is here already. Say who each is.`),
      doubtful > 1 && h("span.row", button("All are the same learners", () => reread({ rest: SAME }), "", { "data-key": SAME }),
        button("All are other learners", () => reread({ rest: NEW }), "", { "data-key": NEW }))));
    fill(list, rows.length > 0 && table(["Name", "Class", "Desk", "Consent", "What happens"], rows.slice(0, limit).map((row) => rowCells(row, answer)), ".cards"),
      rows.length > limit && button(`Show more of the ${rows.length.toLocaleString("en")}`, () => { limit += 5 * PAGE; draw(); }));
    agreed.checked = false;
    fill(erasing, erased.length > 0 && h("label.check.problem", agreed,
      `Erase for good the ${[...new Set(erased.map((row) => (erases(row) === "store" ? "history" : "pilot data")))].join(" or ")} of ${erased.length > 2 ? count(erased.length, "learner") : erased.map((row) => nameOf(row.before)).join(" and ")}`));
    if (focused) list.closest("dialog")?.querySelector(`[data-key="${focused}"]`)?.focus({ preventScroll: true });
  }

  async function load(box) {
    if (list.hasAttribute("aria-busy")) throw new Error("The list is being updated. Check it, and press Load again.");
    if (plan.problem) throw new Error(`Nothing was loaded. ${sentence(plan.problem)}`);
    const open = plan.rows.find(isOpen);
    if (open) {
      box.querySelector(`[data-key="row-${open.line}"]`)?.focus();
      throw new Error(`First say who ${open.name} is, on line ${open.line}.`);
    }
    const withdrawn = plan.rows.map(erases).find(Boolean);
    if (withdrawn && !agreed.checked) throw new Error(`This file withdraws ${CONSENTS[withdrawn]}. Tick the box to erase what was kept.`);
    try {
      const loaded = await send({ apply: true, was: plan.was });
      box.close();
      tellOutcome(`Loaded: ${summary(loaded.rows)}.`, loaded);
    } catch (error) {
      if (error.status === 409) await refresh();
      return showError(error);
    }
    return done();
  }

  draw();
  dialog(`Load ${file.name}?`, (box) => [top, chooser, group, doubts, list,
    h("div.actions.pinned", erasing, button("Cancel", () => box.close()), button("Load", () => load(box), ".primary"))], ".wide");
}
