// Draws the server's figures with Plotly, in the page's colours.

import { el } from "./dom.js";

const CONFIG = { displayModeBar: false, responsive: true, showTips: false };
let loading;

export function loadPlotly() {
  loading ??= new Promise((onload, reject) => {
    const onerror = () => ((loading = null), reject(new Error("Plotly did not load.")));
    document.head.append(el("script", { src: "plotly.js", onload, onerror }));
  });
  return loading;
}

/** `onpick` gets the number of the result that was clicked. */
export async function draw(element, { data, layout }, onpick, signal) {
  await loadPlotly();
  signal.throwIfAborted();
  element.style.height = `${layout.height}px`;
  const font = { ...layout.font, color: getComputedStyle(element).color };
  await Plotly.react(element, data, { ...layout, font, height: undefined, autosize: true }, CONFIG);
  element.removeAllListeners("plotly_click");
  element.on(
    "plotly_click",
    ({ points: [{ customdata }] }) => Number.isInteger(customdata) && onpick?.(customdata),
  );
}

export function erase(element) {
  globalThis.Plotly?.purge(element);
}

export function recolour() {
  for (const element of document.querySelectorAll(".js-plotly-plot")) {
    if (element.layout) Plotly.relayout(element, { "font.color": getComputedStyle(element).color });
  }
}
