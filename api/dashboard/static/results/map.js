// The nodes on a plane. Of a large graph it draws a sample, which is drawn anew for each view.

import { post, route } from "../api.js";
import { button, details, el, fill, named, note, row } from "../dom.js";
import { count, percent } from "../format.js";
import { ACCENT, plotter } from "../plot.js";
import { alerts, debounce, latest } from "../tasks.js";
import { colourOf, labelPicker, legend } from "./labels.js";

const COLOURED_LABELS = 20; // as in a layout's picture
const MOST_RINGS = 50;
const MOVES = {
  "+": [0.5, 0, 0],
  "=": [0.5, 0, 0],
  "-": [2, 0, 0],
  ArrowLeft: [1, -0.2, 0],
  ArrowRight: [1, 0.2, 0],
  ArrowUp: [1, 0, 0.2],
  ArrowDown: [1, 0, -0.2],
};

export function nodeMap(job, onSelect, pageSignal) {
  const [errors, caption] = [alerts(), note("Drawing the map…")];
  const [colours, marked] = [el("div"), note()];
  const tip = el("div", { class: "tip", hidden: true });
  const place = el("div", {
    class: "map",
    tabindex: 0,
    role: "application",
    "aria-label": "Map of the nodes. Arrow keys move it; plus and minus zoom.",
    onkeydown(event) {
      if (!MOVES[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      move(...MOVES[event.key]);
    },
  });
  const url = route(["jobs", job.id, "map"]);
  let draw, whole, view;
  let [dots, marks] = [[], []];

  const redraw = () => {
    const axis = (range) => ({ visible: false, ...(range && { range }) });
    return draw?.([...dots, ...marks], {
      margin: { l: 0, r: 0, t: 0, b: 0 },
      dragmode: "pan",
      hovermode: "closest",
      xaxis: axis(view?.slice(0, 2)),
      // Distances are what a layout shows, so both of its axes have one scale.
      yaxis: { ...axis(view?.slice(2)), ...(whole?.method === "layout" && { scaleanchor: "x" }) },
    });
  };

  const load = latest(errors, pageSignal, async (signal) => {
    const fetchMap = (window) =>
      post(url, { window, labels: labels.value(), max_labels: COLOURED_LABELS }, signal).catch(
        (error) => {
          if (error.status === 404 && error.detail.includes(labels.value())) labels.forget();
          signal.throwIfAborted();
          throw error;
        },
      );
    whole ??= await fetchMap(null);
    const map = view && whole.total > whole.ids.length ? await fetchMap(view) : whole;
    const isFirst = !place.on;
    draw ??= await plotter(place, pageSignal, {
      scrollZoom: true,
      doubleClick: false,
      showTips: false,
    });
    signal.throwIfAborted();
    dots = traces(map);
    const drawn = redraw();
    if (isFirst) listen();
    await drawn;
    fill(caption, describe(map, whole.total, (job.best_spec ?? job.spec).dim));
    fill(colours, legend(map));
  });
  const loadSoon = debounce(load);

  const ranges = () => [...place.layout.xaxis.range, ...place.layout.yaxis.range];

  function listen() {
    place.on("plotly_click", ({ points }) => onSelect(points[0].customdata));
    place.on("plotly_unhover", () => (tip.hidden = true));
    place.on("plotly_hover", ({ points: [point] }) => {
      fill(tip, named(point.customdata)).hidden = false;
      Object.assign(tip.style, { left: `${point.bbox.x1}px`, top: `${point.bbox.y1}px` });
    });
    place.on("plotly_relayout", (change) => {
      if (change.autosize) return;
      view = ranges();
      loadSoon();
    });
  }

  function lookAt(window) {
    [view, tip.hidden] = [window, true];
    loadSoon();
    return redraw();
  }

  function move(scale, right, up) {
    if (!place.layout) return;
    const along = ([low, high], shift) =>
      [-0.5, 0.5].map((side) => (low + high) / 2 + (high - low) * (shift + side * scale));
    lookAt([...along(ranges().slice(0, 2), right), ...along(ranges().slice(2), up)]);
  }

  /** The first id is the chosen node. None of them need be in the sample. */
  async function highlight(ids, signal) {
    const { x, y, ids: distinct } = await post(url, { ids: ids.slice(0, MOST_RINGS + 1) }, signal);
    const spokes = (values) => values.slice(1).flatMap((value) => [values[0], value, null]);
    const outlined = { opacity: 1, line: { color: "black", width: 2 } };
    const star = { ...outlined, symbol: "star", size: 26, color: "#ffe14d" };
    marks = [
      {
        type: "scattergl",
        mode: "lines",
        x: spokes(x),
        y: spokes(y),
        line: { color: "#808080", width: 1 },
        hoverinfo: "skip",
      },
      points(x.slice(1), y.slice(1), distinct.slice(1), { ...outlined, size: 9, color: "white" }),
      points([x[0]], [y[0]], [distinct[0]], star),
    ];
    const ringed = ids.length > MOST_RINGS + 1 ? `first ${MOST_RINGS} nodes` : "nodes";
    fill(marked, "The star is ", named(distinct[0]), `. The rings are the ${ringed} in the list.`);
    const [left, right, bottom, top] = view ?? [];
    const isOutside = x[0] < left || x[0] > right || y[0] < bottom || y[0] > top;
    await (isOutside ? lookAt(null) : redraw());
  }

  const labels = labelPicker(job, pageSignal, () => {
    whole = null;
    load();
  });
  const zoom = [
    button("Zoom in", () => move(...MOVES["+"])),
    button("Zoom out", () => move(...MOVES["-"])),
    button("Show all", () => lookAt(null)),
  ];
  const frame = el("div", { class: "frame" }, place, tip);
  const node = el(
    "div",
    {},
    row(zoom),
    errors,
    labels.warning,
    frame,
    colours,
    marked,
    caption,
    details("Choose the labels that colour it", labels.node),
  );
  return { node, highlight };
}

const points = (x, y, ids, marker) => ({
  type: "scattergl",
  mode: "markers",
  x,
  y,
  customdata: ids,
  marker,
  hoverinfo: "none",
});

/** One for each colour, the greys underneath. */
function traces(map) {
  const groups = Map.groupBy(map.ids.keys(), (index) => map.label_of[index]);
  const size = Math.min(Math.max(250 / Math.sqrt(map.ids.length), 3), 9);
  const depth = (label) => (label < 0 ? 0 : label < map.labels.length ? 2 + label : 1);
  return [...groups]
    .sort(([one], [other]) => depth(one) - depth(other))
    .map(([label, indices]) => {
      const [x, y, ids] = [map.x, map.y, map.ids].map((values) =>
        indices.map((index) => values[index]),
      );
      return points(x, y, ids, {
        size,
        opacity: 0.75,
        color: label == null ? ACCENT : colourOf(map, label),
      });
    });
}

function describe(map, nodes, dim) {
  const isSample = map.total > map.ids.length;
  const where = map.total < nodes ? ` in view, of ${count(nodes)}` : "";
  const shown = isSample
    ? `A random sample of ${count(map.ids.length)} of the ${count(map.total)} nodes${where}. Zoom in for more; search finds any node.`
    : `All ${count(map.total)} nodes${where}.`;
  if (map.method === "layout") {
    return `${shown} The places are the job's layout${dim > 2 ? ", without its third axis" : ""}.`;
  }
  return `${shown} This is a PCA of the vectors, scaled to length 1. Its two axes hold ${percent(map.variance_share)} of the variance, so nodes that are close here may not be neighbours.`;
}
