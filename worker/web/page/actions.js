// What can be done with an answer: save it, share it, or watch it.

import { call, unwaiting } from "./api.js";
import { button, dialog, el, fill, toast } from "./dom.js";
import { source } from "./source.js";
import { addWatch } from "./watches.js";

/** Returns a function that takes the answer on show, as {request, command}, or null. */
export function actionBar(container, refresh) {
  let answer = null;
  const buttons = [
    button("Refresh", refresh, { symbol: "refresh" }),
    button("CSV", () => save(answer.request, "csv"), { symbol: "save", "aria-label": "Save as CSV" }),
    button("Share", () => share(answer), { symbol: "share" }),
    button("Watch", () => addWatch(answer.request), { symbol: "watches", kind: "primary" }),
  ];
  fill(container, buttons);
  return (shown) => {
    answer = shown;
    for (const one of buttons.slice(1)) one.disabled = !answer;
    buttons[0].hidden = buttons[3].hidden = !source.about?.stream;
  };
}

async function save(request, format) {
  try {
    const href = URL.createObjectURL(
      await call(`query?format=${format}`, unwaiting(request), undefined, "blob"),
    );
    el("a", { href, download: `${request.type}.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  } catch (error) {
    toast(`It was not saved. ${error.message || "The server does not answer."}`);
  }
}

function share({ request, command }) {
  const report = button("Save a report", () => save(request, "html"), { symbol: "save" });
  dialog(
    "Share this view",
    el(
      "div.stack",
      {},
      copyable("Link", "It holds the whole view, and not the token.", location.href),
      copyable("Command", "Asks the same from a terminal.", command),
      copyable("Request", "For POST /query, or the request topic.", JSON.stringify(request)),
      el("footer", {}, el("small", {}, "A report is one HTML file that anyone can open."), report),
    ),
  );
}

function copyable(title, hint, text) {
  const code = el("code", { "aria-label": title }, text);
  const copy = button(
    "Copy",
    async () => {
      getSelection().selectAllChildren(code);
      // There is no clipboard on plain HTTP beyond this machine.
      const copied = await navigator.clipboard?.writeText(text).then(
        () => true,
        () => false,
      );
      fill(copy, copied ? "Copied" : "Press Ctrl-C");
    },
    { "aria-label": `Copy the ${title.toLowerCase()}` },
  );
  return el("div.copyable", {}, el("span", {}, el("b", {}, title), " ", el("small", {}, hint)), code, copy);
}
