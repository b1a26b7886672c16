// Building pages. Text only ever becomes a text node, so nobody's words can turn into markup.

function build(element, properties, children) {
  for (const [key, value] of Object.entries(properties ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  const nodes = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...nodes);
  return element;
}

/** h("p.note.small", {id: "x"}, "text"): the properties are optional. */
function maker(create) {
  return (selector, ...rest) => {
    const [tag, ...classes] = selector.split(".");
    const element = create(tag);
    if (classes.length) element.classList.add(...classes);
    return build(element, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
  };
}
export const h = maker((tag) => document.createElement(tag));
export const svg = maker((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
export const main = document.getElementById("main");

/** Redraws only when `facts` differ, and then hands the keyboard's focus back to its place. */
export function redraw(element, facts, draw) {
  const text = JSON.stringify(facts ?? null);
  if (element.drawn === text) return;
  element.drawn = text;
  const controls = () => [...element.querySelectorAll("button, a, summary")];
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  const at = focused ? controls().indexOf(focused) : -1;
  fill(element, draw());
  if (at < 0) return;
  const same = controls().find((each) => each.dataset.key && each.dataset.key === focused.dataset.key);
  (same ?? controls()[at] ?? main).focus({ preventScroll: true });
}

const topDialog = () => [...document.querySelectorAll("dialog[open]")].at(-1);
const toastBox = document.getElementById("toast");
let toastTimer;

/** A dialog covers all that is outside it, for the eye and for a screen reader. */
function keepToastOnTop() {
  const home = topDialog() ?? document.body;
  if (toastBox.parentNode !== home) home.append(toastBox);
}

export function toast(text) {
  keepToastOnTop();
  fill(toastBox, h("p", text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(toastBox), 7000);
}

// The second tap of a double tap must not press whatever the first one opened or uncovered.
const [DOUBLE_TAP_MS, FINGER_PX] = [700, 30]; // a browser counts only quick taps as double
let firstTap = {};
addEventListener("click", (event) => {
  const { detail, pointerType, timeStamp, x, y } = event;
  const close = timeStamp - firstTap.timeStamp < DOUBLE_TAP_MS && Math.hypot(x - firstTap.x, y - firstTap.y) < FINGER_PX;
  if ((detail > 1 || (pointerType === "touch" && close)) && firstTap.dialog !== topDialog()) {
    event.preventDefault();
    event.stopPropagation();
  } else if (detail) firstTap = { timeStamp, x, y, dialog: topDialog() };
}, true);

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function clearError(place) {
  for (const line of place?.querySelectorAll(".error") ?? []) fill(line);
  for (const control of place?.querySelectorAll("[aria-invalid]") ?? []) control.removeAttribute("aria-invalid");
}

/**
 * Shows a failure where the user is looking: in the top dialog, else in `form`, else as a toast.
 * If the server refused one `field`, the control of that `name` is marked and called by its label.
 */
export function showError({ message, field: key, number, needs }, form) {
  const place = topDialog() ?? (form?.isConnected ? form : null);
  const line = place && [...place.querySelectorAll(".error")].at(-1);
  if (!line) return toast(sentence(message));
  const control = key && [...place.querySelectorAll("[name]")].filter((each) => each.name === key)[(number ?? 1) - 1];
  const label = control?.closest(".field")?.firstChild.textContent;
  control?.setAttribute("aria-invalid", "true");
  control?.focus();
  return fill(line, label ? `“${label}”${number ? ` in row ${number}` : ""} needs ${needs}.` : sentence(message));
}

/** A handler that runs one at a time, and shows its failure. */
export function guarded(work) {
  return async (event) => {
    event.preventDefault();
    const source = event.currentTarget;
    if (source.hasAttribute("aria-busy")) return;
    const form = source.closest("form");
    clearError(source.closest("dialog") ?? form);
    source.setAttribute("aria-busy", "true");
    try {
      await work(event);
    } catch (error) {
      showError(error, form);
    } finally {
      source.removeAttribute("aria-busy");
    }
  };
}

export const button = (label, work, kind = "", properties = {}) =>
  h(`button${kind}`, { type: "button", onclick: guarded(work), ...properties }, label);
export const submit = (label, kind = ".primary") => h(`button${kind}`, { type: "submit" }, label);
export const errorLine = () => h("p.error", { role: "alert" });
export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));
/** `options` are labels by key. Give them as pairs if a key may be a number, which an object would put first. */
export const choose = (options, value, properties = {}) =>
  h("select", properties, (Array.isArray(options) ? options : Object.entries(options)).map(([key, label]) =>
    h("option", { value: key, selected: key === value }, label)));
/** On a phone, a table of the `kind` ".cards" shows each row as a block. */
export const table = (headings, rows, kind = "") =>
  h("div.scroll", h(`table${kind}`, h("thead", h("tr", headings.map((each) => h("th", { scope: "col" }, each)))),
    h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))))));

export function filePicker(label, accept, work) {
  const input = h("input", { type: "file", accept, hidden: true });
  input.addEventListener("change", guarded(async () => {
    const [file] = input.files;
    try {
      if (file) await work(file);
    } finally {
      input.value = "";
    }
  }));
  return h("span", button(label, () => input.click()), input);
}

export function dialog(title, content, kind = "") {
  const body = h("div.body");
  const box = h(`dialog${kind}`, { "aria-label": title, onclose: () => { keepToastOnTop(); box.remove(); } },
    h("header", h("h2", title), button(icon("close"), () => box.close(), ".quiet", { "aria-label": "Close" })),
    body, errorLine());
  fill(body, content(box));
  document.body.append(box);
  box.showModal();
  body.scrollTop = 0; // a pinned button that takes the focus has scrolled it
  return box;
}

export function confirm(title, text, verb, work) {
  dialog(title, (box) => [text, h("div.actions.pinned",
    button("Cancel", () => box.close(), "", { autofocus: true }),
    button(verb, async () => { await work(); box.close(); }, ".danger"))]);
}

/** One radio button for each option, drawn as a row of segments. */
export function segments(label, options, value, onchange) {
  const name = `group-${Math.random()}`;
  return h("div.segments", { role: "radiogroup", "aria-label": label },
    Object.entries(options).map(([key, text]) => h("label",
      h("input", { type: "radio", name, checked: key === value, onchange: () => onchange(key) }),
      h("span", text))));
}

export function meter(share) {
  const bar = h("i");
  bar.style.width = `${Math.round(share * 100)}%`;
  return h("span.meter", { "aria-hidden": "true" }, bar);
}

const ICONS = {
  camera: "M3 8a2 2 0 0 1 2-2h9a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2zM16 11l5-3v8l-5-3",
  microphone: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21",
  eeg: "M2 12h4l2.5-7 4 14 3-10 1.5 3h5",
  store: "M4 4h16v5H4zM5.5 9v11h13V9M10 13h4",
  pilot: "M9 3h6M10 3v6l-5 10a1.4 1.4 0 0 0 1.3 2h11.4a1.4 1.4 0 0 0 1.3-2L14 9V3M7.5 15h9",
  pause: "M9 5v14M15 5v14",
  play: "M8 5l11 7-11 7z",
  close: "M6 6l12 12M18 6L6 18",
  tick: "M5 12.5l4.5 4.5L19 7",
  flag: "M6 21V4h12l-3 4.5 3 4.5H6",
  warning: "M12 4l9.5 16h-19zM12 10v4.5M12 17.3v.2",
  plus: "M12 5v14M5 12h14",
  practice: "M4 5h16v11h-9l-4 4v-4H4z",
  sound: "M4 10v4h3l5 4V6l-5 4zM16 9a4 4 0 0 1 0 6",
};
export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

export function masthead(links = [], ...tools) {
  fill(document.getElementById("top"),
    h("span.brand", h("img", { src: "/static/icon.svg", alt: "" }), "affectd"),
    h("nav", { "aria-label": "Pages" }, links.map(([href, label, current]) =>
      h("a", { href, "aria-current": current && "page" }, label))),
    h("div.tools", tools));
}

export const sleep = (seconds) => new Promise((done) => setTimeout(done, seconds * 1000));

/** A GET, or with `body` a POST. A failure's message is fit to show, and it carries `status`. */
export async function request(path, body, headers = {}) {
  const sending = body === undefined ? {} : { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) };
  const signal = body === undefined ? AbortSignal.timeout(30_000) : undefined;
  const response = await fetch(`/api/${path}`, { ...sending, signal, headers: { "X-Affectd": "1", ...headers } })
    .catch(() => { throw new Error("The server cannot be reached."); });
  const json = response.headers.get("Content-Type") === "application/json";
  if (response.ok) return json ? response.json() : response.blob();
  const { error, ...details } = json ? await response.json() : { error: `The server failed (${response.status}).` };
  throw Object.assign(new Error(error), details, { status: response.status });
}
