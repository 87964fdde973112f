// An answer: how far to trust it, the picture, and the table.

import { change, current } from "./address.js";
import { button, el, fill } from "./dom.js";
import { draw, erase } from "./figure.js";
import { nothingFound } from "./messages.js";
import { table } from "./table.js";
import { explained } from "./terms.js";

const VERDICTS = {
  exact: ["Exact", "Every transaction was counted."],
  estimate: [
    "Estimate",
    "Part of this period is kept as a sample. The true values lie within the bounds shown, 19 times in 20.",
  ],
};
const MOST_RESULTS = 5000;
// An estimate of these leaves out results that may not meet the request, unless it is rough.
const HOLDING_BACK = ["rules", "compare"];

export function verdict({ exact }) {
  const kind = exact ? "exact" : "estimate";
  return explained(el(`span.badge.${kind}`, { tabIndex: 0 }, VERDICTS[kind][0]), VERDICTS[kind][1]);
}

/** Shows answers and messages in `container`. `onpick` gets the number of the result that was clicked. */
export function answerPanel(container, onpick) {
  const facts = el("div.facts", { role: "status" });
  const notes = el("ul.notes");
  const picture = el("div.picture", { role: "img" });
  const caption = el("figcaption");
  const listing = el("div.listing");
  const results = el("div.results", {}, el("figure", {}, picture, caption), listing);
  let shown = null,
    sortedBy;

  function sort() {
    const focused = [...listing.querySelectorAll("th button")].indexOf(document.activeElement);
    sortedBy = current().sort;
    fill(
      listing,
      table(shown, sortedBy, (column) => change({ sort: column }, { replace: true }), onpick),
    );
    listing.querySelectorAll("th button")[focused]?.focus();
  }

  function replace(...children) {
    shown = null;
    erase(picture);
    fill(container, children).ariaBusy = false;
  }

  return {
    /** The last answer stays, dimmed, if the next is to the same question. */
    wait(sameQuestion) {
      if (!shown || !sameQuestion)
        replace(el("div.skeleton", { role: "status", "aria-label": "Loading" }, el("i"), el("i")));
      container.ariaBusy = true;
    },
    replace,
    resort: () => shown && sortedBy !== current().sort && sort(),
    async show(view, request, signal) {
      const mayHoldBack = !view.exact && HOLDING_BACK.includes(request.type) && request.accuracy !== "rough";
      const roughly = (kind) =>
        mayHoldBack && button("Include unsure ones", () => change({ accuracy: "rough" }), { kind });
      if (!view.lines.length) return replace(nothingFound(view.notes, roughly("plain")));
      shown = view;
      const limit = Math.min(request.limit * 5, MOST_RESULTS);
      const more =
        view.truncated &&
        limit > request.limit &&
        button("Find more", () => change({ limit: String(limit) }), { kind: "link" });
      const exactly =
        !view.exact && button("Count exactly", () => change({ accuracy: "exact" }), { kind: "link" });
      fill(facts, verdict(view), el("span", {}, view.facts.join(" · ")), more, exactly, roughly("link"));
      fill(
        notes,
        view.notes.map((note) => el("li", {}, note)),
      );
      fill(caption, (picture.ariaLabel = view.figure.layout.meta.caption));
      results.className = `results ${request.type}`;
      sort();
      if (!results.isConnected) fill(container, facts, notes, results);
      await draw(picture, view.figure, onpick, signal);
      if (!signal.aborted) container.ariaBusy = false;
    },
  };
}
