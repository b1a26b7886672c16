// The learner's language: the one chosen on this device, or else the browser's.

import "./blocked-storage.js";
import { choose } from "./dom.js";
import en from "./texts-en.js";
import es from "./texts-es.js";

const TEXTS = { en, es };
export const LANGUAGES = { en: "English", es: "Español" };

export const language = [localStorage.language, ...navigator.languages].map((tag) => tag?.slice(0, 2)).find((code) => TEXTS[code]) ?? "en";
export const t = TEXTS[language];

export const languagePicker = () => choose(LANGUAGES, language, {
  "aria-label": t.language,
  onchange(event) {
    localStorage.language = event.target.value;
    location.reload();
  },
});
