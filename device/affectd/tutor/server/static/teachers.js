// The administrator's list of teachers, and of who has which class.

import { button, confirm, dialog, field, fill, guarded, h, icon, submit, table, toast } from "./dom.js";
import { api, classKey, groupsOf, heading, matches, searchBox } from "./staff.js";
import { count } from "./words.js";

const NEW = { name: "", admin: false, every_class: false, classes: [], email: "", observer: false };
const rightsOf = ({ admin, every_class, classes, email, observer }) => ({ admin, every_class, classes, email, observer });
const has = (teacher, group) => teacher.classes.some((each) => classKey(each) === classKey(group));
const tick = (checked) => h("input", { type: "checkbox", checked });
const check = (box, label, hint) => h("label.check", box, h("span", label, hint && h("small", hint)));

function remove(teacher, done) {
  confirm(`Remove ${teacher.name}?`, h("p", "They are logged out at once. Their learners, their running lessons and their entries in the record stay."),
    "Remove", async () => {
      await api("remove_teacher", { name: teacher.name });
      await done();
    });
}

/** The ticks for a teacher's classes. `chosen()` returns them with any that were typed in. */
function classPicker(teacher, groups) {
  const ticks = groups.map((group) => [group, tick(has(teacher, group))]);
  const others = h("input", { name: "classes", autocomplete: "off", maxlength: 400 });
  return {
    element: h("div", h("div.classes", ticks.map(([group, box]) => check(box, group))),
      field("Classes that are not listed yet", others, "Put commas between them, as in 7A, 7B.")),
    chosen: () => [...ticks.filter(([, box]) => box.checked).map(([group]) => group), ...others.value.split(/[,;]/)],
  };
}

function edit(teacher, { teachers, sizes, sign_in: signIn }, me, done) {
  const isNew = teacher === NEW;
  const named = [...sizes.map(([group]) => group), ...teachers.flatMap((each) => each.classes)];
  const classes = classPicker(teacher, groupsOf(named.map((group) => ({ group }))));
  const [every, admin, observer] = [tick(teacher.every_class), tick(teacher.admin), tick(teacher.observer)];
  const name = h("input", { name: "name", required: true, maxlength: 64, autocomplete: "off", autocapitalize: "none", autofocus: true });
  const email = h("input", { name: "email", type: "email", value: teacher.email, maxlength: 255, autocomplete: "off" });
  const password = h("input", { name: "password", type: "password", minlength: 10, maxlength: 256, autocomplete: "new-password" });
  const passwordHint = !isNew ? "Leave it empty to keep the old one. A new one logs them out."
    : `At least 10 characters. ${signIn ? "Not needed with an email address." : "They can change it later."}`;
  (every.onchange = () => { classes.element.hidden = every.checked; })();

  dialog(isNew ? "Add a teacher" : teacher.name, (box) => {
    const finish = async (outcome) => { await done(); box.close(); toast(outcome); };
    const save = guarded(async () => {
      await api("save_teacher", {
        name: isNew ? name.value : teacher.name, password: password.value, email: email.value, was: isNew ? null : rightsOf(teacher),
        admin: admin.checked, observer: observer.checked, every_class: every.checked, classes: every.checked ? [] : classes.chosen(),
      });
      await finish("Saved.");
    });
    return h("form", { onsubmit: save },
      h("div.pairs", isNew && field("Name", name, "They log in with it."),
        signIn && field("School email address", email, "The school’s sign-in knows them by it."),
        teacher.name !== me && field(isNew ? "Password" : "New password", password, passwordHint)),
      h("fieldset", h("legend", "Classes"), check(every, "Every class", "Also later ones, and learners who have no class."), classes.element),
      check(admin, "Administrator", "Manages teachers and their classes, and reads the record."),
      teacher.name !== me && check(observer, "Observer", "For a pilot study. Notes how learners seem, and sees none of the teacher’s pages."),
      h("div.actions.pinned", !isNew && teacher.name !== me && button("Remove", () => remove(teacher, () => finish("Removed.")), ".quiet"), submit("Save")));
  });
}

function classTags(teacher, sizes) {
  if (teacher.every_class) return h("span.tag.on", "Every class");
  if (!teacher.classes.length) return h("span.tag", "No class");
  const filled = new Set(sizes.map(([group]) => classKey(group)));
  return groupsOf(teacher.classes.map((group) => ({ group })))
    .map((group) => (filled.has(classKey(group)) ? h("span.tag.on", group) : h("span.tag", `${group} (empty)`)));
}

/** Tells of the classes that no teacher can see, such as after they were renamed. */
function unseenClasses({ teachers, sizes }) {
  const unseen = sizes.filter(([group]) => !teachers.some((each) => !each.observer && (each.every_class || has(each, group))));
  const text = unseen.map(([group, size]) => `${group || "no class"} (${count(size, "learner")})`).join(", ");
  return text && h("p.banner", icon("warning"), `No teacher has these learners: ${text}.`);
}

export async function teachersView(page, me) {
  let staff;
  const list = h("div");
  const search = searchBox("Find a teacher", () => draw());
  // The form opens on what holds now, not on what the list showed.
  async function open(name) {
    await refresh();
    const teacher = name ? staff.teachers.find((each) => each.name === name) : NEW;
    if (!teacher) throw new Error(`${name} has been removed.`);
    edit(teacher, staff, me, () => refresh().catch(() => {})); // it fails if they have given up their own rights
  }

  function draw() {
    const found = staff.teachers.filter((each) => matches(search, each.name, each.email, ...each.classes));
    fill(list, unseenClasses(staff), !found.length ? h("p.hint", "Nobody matches.")
      : h("div.card.flush", table(["Teacher", "Classes", h("span.unseen", "Actions")], found.map((each) => [
        [h("strong", each.name), h("small.breaks", [each.name === me && "You", each.admin && "Administrator", each.observer && "Observer", staff.sign_in && each.email].filter(Boolean).join(" · ")),
          !each.has_password && !(staff.sign_in && each.email) && h("small.problem", "Cannot log in: set a password")],
        h("span.tags", classTags(each, staff.sizes)),
        button("Edit", () => open(each.name), "", { "aria-label": `Edit ${each.name}` })]), ".cards")),
    h("p.hint", "A teacher sees, exports and changes only the learners who are now in their classes."));
  }

  async function refresh() {
    const found = await api("teachers");
    if (JSON.stringify(found) === JSON.stringify(staff)) return;
    staff = found;
    draw();
  }

  await refresh();
  fill(page, heading("Teachers", search, button([icon("plus"), "Add a teacher"], () => open(), ".primary")), list);
}
