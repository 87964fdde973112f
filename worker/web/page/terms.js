// Explains a term where it appears, on hover and on focus.

import { el, fill } from "./dom.js";

const tip = el("div.tip", { id: "tip", role: "tooltip", popover: "manual" });
document.body.append(tip);
addEventListener("keydown", (event) => event.key === "Escape" && hide());
addEventListener("scroll", hide, true);
addEventListener("pointerdown", hide, true);

export function explained(element, meaning) {
  element.addEventListener("pointerenter", () => show(element, meaning));
  element.addEventListener("focus", () => show(element, meaning));
  element.addEventListener("pointerleave", hide);
  element.addEventListener("blur", hide);
  element.setAttribute("aria-description", meaning);
  return element;
}

export const term = (text, meaning) => explained(el("span.term", { tabIndex: 0 }, text), meaning);

function show(element, meaning) {
  fill(tip, meaning).togglePopover(true);
  const { left, width, bottom } = element.getBoundingClientRect();
  const furthest = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(8, Math.min(left + width / 2 - tip.offsetWidth / 2, furthest))}px`;
  tip.style.top = `${bottom + 8}px`;
}

function hide() {
  tip.togglePopover(false);
}
