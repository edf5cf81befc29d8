// The loss over the course of training.

import { card, el } from "../dom.js";
import { ACCENT, GRID, plotter } from "../plot.js";
import { alerts, attempt } from "../tasks.js";

/** `add` is given a batch of the job's events. The card shows once there is a curve. */
export function lossChart(signal) {
  const errors = alerts();
  const place = el("div", {
    class: "loss",
    role: "img",
    "aria-label": "Loss by share of training",
  });
  const node = card("Loss", errors, place);
  node.hidden = true;
  let [points, draw] = [[]];

  async function add(batch) {
    for (const { progress } of batch) {
      if (progress?.loss == null) continue;
      // A new attempt goes back to its checkpoint.
      points = [...points.filter(({ fraction }) => fraction < progress.fraction), progress];
    }
    if (points.length < 2) return;
    node.hidden = false;
    await attempt(errors, async () => {
      draw ??= await plotter(place, signal, { staticPlot: true });
      await draw([trace(points)], {
        margin: { l: 44, r: 20, t: 8, b: 32, pad: 6 },
        xaxis: { rangemode: "tozero", tickformat: ".3~%", gridcolor: GRID, zeroline: false },
        yaxis: { gridcolor: GRID, zeroline: false },
      });
    });
  }
  return { node, add };
}

const trace = (points) => ({
  x: points.map(({ fraction }) => fraction),
  y: points.map(({ loss }) => loss),
  mode: points.length < 30 ? "lines+markers" : "lines",
  line: { color: ACCENT },
});
