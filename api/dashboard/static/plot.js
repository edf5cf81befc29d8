// Plotly reads text as markup, so it is given numbers only. Names are drawn by the page.

let loading;

function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: "plotly/plotly.min.js" });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      loading = null;
      reject(new Error("The plotting library did not load. Reload the page."));
    };
    document.head.append(script);
  });
  return loading;
}

// These suit light and dark alike, so a change of theme needs no redraw.
export const GRID = "rgba(128, 128, 128, 0.2)";
export const ACCENT = "#d9602a";
const LOOK = {
  paper_bgcolor: "rgba(0, 0, 0, 0)",
  plot_bgcolor: "rgba(0, 0, 0, 0)",
  font: { color: "#808080", family: "system-ui, sans-serif" },
  showlegend: false,
};

/** Resolves to a function that draws traces and a layout in `place`. */
export async function plotter(place, signal, config = {}) {
  const Plotly = await loadPlotly();
  signal.throwIfAborted();
  signal.addEventListener("abort", () => Plotly.purge(place));
  const settings = { displayModeBar: false, responsive: true, ...config };
  return (traces, layout) =>
    signal.aborted || Plotly.react(place, traces, { ...LOOK, ...layout }, settings);
}
