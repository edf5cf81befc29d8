// The loss over the course of training, from the job's events.

import { events, isFinished } from "../api.js";
import { el, note } from "../dom.js";
import { ACCENT, GRID, plotter } from "../plot.js";
import { alerts, poll } from "../tasks.js";

export function lossChart(jobId, signal) {
  const errors = alerts();
  const place = el("div", {
    class: "loss",
    role: "img",
    "aria-label": "Loss by share of training",
    hidden: true,
  });
  const empty = note("No loss has been reported.");
  let points = [];
  let [last, draw] = [{ id: 0, status: "queued" }];

  poll(errors, signal, async () => {
    for await (const batch of events(jobId, last.id, signal)) {
      for (last of batch) {
        if (last.progress?.loss == null) continue;
        // A new attempt goes back to its checkpoint.
        points = [
          ...points.filter(({ fraction }) => fraction < last.progress.fraction),
          last.progress,
        ];
      }
      if (!points.length) continue;
      [place.hidden, empty.hidden] = [false, true];
      draw ??= await plotter(place, signal, { staticPlot: true });
      await draw([trace(points)], {
        margin: { l: 44, r: 20, t: 8, b: 28 },
        xaxis: { rangemode: "tozero", tickformat: ".3~%", gridcolor: GRID, zeroline: false },
        yaxis: { gridcolor: GRID, zeroline: false },
      });
    }
    return isFinished(last) && "done";
  });
  return [errors, empty, place];
}

const trace = (points) => ({
  x: points.map(({ fraction }) => fraction),
  y: points.map(({ loss }) => loss),
  mode: points.length < 30 ? "lines+markers" : "lines",
  line: { color: ACCENT },
});
