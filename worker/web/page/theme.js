// Light or dark: the system's choice, until the reader makes one.

import { fill, icon } from "./dom.js";
import { recolour } from "./figure.js";

const KEY = "pbv.theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (localStorage.getItem(KEY) ?? (system.matches ? "dark" : "light")) === "dark";

export function themeSwitch(element) {
  function apply() {
    document.documentElement.style.colorScheme = isDark() ? "dark" : "light";
    fill(element, icon("theme"), isDark() ? "Light" : "Dark");
    recolour();
  }
  element.onclick = () => {
    localStorage.setItem(KEY, isDark() ? "light" : "dark");
    apply();
  };
  system.onchange = apply;
  apply();
}
