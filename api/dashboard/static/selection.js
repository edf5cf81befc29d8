// A long list of jobs or datasets, some of which can be ticked and deleted together.

import { first, remove, sourceRoute } from "./api.js";
import { button, confirmed, el, fill, named, notice, refresh, row, table } from "./dom.js";
import { nameOf } from "./format.js";
import { prose } from "./messages.js";

const PAGE = 25;

/** How many rows each list had and how far down it was, so that coming back finds the same place. */
const places = {};

/**
 * `noun` is "job" or "dataset". `cellsOf` gives an item's cells after its tick box.
 * `prepare` may first fetch what a page's cells need. `reload` should call `show` soon.
 * `onSelect` is given the ticked ids.
 */
export function selectableList(settings, signal) {
  const { noun, headings, prepare, cellsOf, actions, onSelect, reload } = settings;
  const place = (places[noun] ??= { rows: PAGE, scroll: 0 });
  const [refusals, list] = [el("div", { role: "alert" }), el("div", { onchange: tick })];
  const erase = button("Delete selected", deleteSelected);
  const older = button("Show older", () => {
    place.rows *= 2;
    reload();
  });
  const bar = row(actions, erase);
  bar.hidden = older.hidden = true;
  let [items, selected, shownQuery] = [null, []];
  signal.addEventListener("abort", () => items && (place.scroll = scrollY));

  function select(isSelected) {
    selected = items.filter(({ id }) => isSelected(id));
    const ids = selected.map(({ id }) => id);
    for (const box of list.querySelectorAll("input")) {
      box.checked = box.dataset.id ? ids.includes(box.dataset.id) : ids.length === items.length;
    }
    erase.disabled = !ids.length;
    onSelect?.(ids);
  }

  const wasSelected = (id) => selected.some((each) => each.id === id);

  function tick({ target: { dataset, checked } }) {
    select((id) => (!dataset.id || dataset.id === id ? checked : wasSelected(id)));
  }

  async function deleteSelected() {
    const doomed = selected;
    const question = `Delete ${doomed.length} ${noun}${doomed.length > 1 ? "s" : ""} for good?`;
    if (!confirmed(question, doomed.map(nameOf))) return;
    fill(refusals);
    for (const { id, name } of doomed) {
      await remove(sourceRoute(id)).catch((error) =>
        refusals.append(notice("error", named(name || id), " was kept. ", prose(error.message))),
      );
    }
    reload();
  }

  /** Resolves to whether the list has any item. `empty` shows if not. A new query clears the ticks. */
  async function show(query, empty, signal) {
    const isFirst = !items;
    const page = await first(place.rows, [`${noun}s`], query, signal);
    await prepare?.(page, signal);
    items = page.items;
    const box = (label, id) =>
      el("input", { type: "checkbox", "aria-label": label, "data-id": id });
    const rows = items.map((it) => [box(`Select ${it.name || it.id}`, it.id), ...cellsOf(it)]);
    refresh(
      list,
      rows.length ? table([box("Select all"), ...headings], rows, `selectable of-${noun}s`) : empty,
    );
    [bar.hidden, older.hidden] = [!rows.length, !page.hasMore];
    select((id) => JSON.stringify(query) === shownQuery && wasSelected(id));
    shownQuery = JSON.stringify(query);
    if (isFirst) requestAnimationFrame(() => signal.aborted || scrollTo(0, place.scroll));
    return rows.length > 0;
  }

  return { node: el("div", {}, bar, refusals, list, older), show };
}
