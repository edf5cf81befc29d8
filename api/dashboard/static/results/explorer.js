// The map, beside a search for a node and what is near it.

import { all, get, post, route } from "../api.js";
import { card, checkbox, el, field, fill, form, note, options, table } from "../dom.js";
import { alerts, attempt, latest } from "../tasks.js";
import { nodeMap } from "./map.js";

export function explorer(job, signal) {
  const [errors, found] = [alerts(), el("div", { "aria-live": "polite" })];
  const run = latest(errors, signal, (signal, work) => work(signal));
  const ask = (name, query) => route(["jobs", job.id, name], query);
  const text = el("input", { type: "search", required: true });
  const unlinked = el("input", {
    type: "checkbox",
    onchange: () => chosen != null && select(chosen),
  });
  const nodeButton = (id) =>
    el("button", { class: "link", type: "button", onclick: () => select(id) }, id);
  const unlinkedPart = checkbox("Only nodes not linked to it", unlinked);
  let chosen, isLayout;

  async function show(id, title, items, signal) {
    const hadFocus = found.contains(document.activeElement);
    const [measure, sign] = isLayout ? ["Distance", -1] : ["Score", 1];
    const rows = items.map((item) => [nodeButton(item.id), (sign * item.score).toFixed(3)]);
    const heading = el("h3", { tabindex: -1 }, title);
    fill(
      found,
      heading,
      rows.length ? table(["Node", measure], rows) : note("No node is left to list."),
    );
    if (hadFocus) heading.focus();
    await map.highlight([id, ...items.map((item) => item.id)], signal);
  }

  const select = (id) =>
    run(async (signal) => {
      text.value = chosen = id;
      const { items } = await get(
        ask("neighbors", { id, exclude_linked: unlinked.checked }),
        signal,
      );
      await show(id, `Nearest to ${id}`, items, signal);
    });

  const search = () =>
    run(async (signal) => {
      const { items } = await get(ask("ids", { like: text.value }), signal);
      if (items[0] === text.value) return void select(text.value);
      const heading = el("h3", {}, items.length ? "Close matches" : `No id is like ${text.value}`);
      fill(
        found,
        heading,
        el(
          "ul",
          {},
          items.map((id) => el("li", {}, nodeButton(id))),
        ),
      );
    });

  const relation = el("input", { required: true });
  const end = el(
    "select",
    {},
    options([
      ["head", "tails"],
      ["tail", "heads"],
    ]),
  );
  const predict = () =>
    text.reportValidity() &&
    run(async (signal) => {
      const query = { [end.value]: text.value, relation: relation.value };
      const [{ items, error }] = (await post(ask("predict"), { queries: [query] }, signal)).items;
      if (error) throw new Error(error.detail);
      await show(
        text.value,
        `${query.head ?? "?"}, ${query.relation}, ${query.tail ?? "?"}`,
        items,
        signal,
      );
    });

  const map = nodeMap(job, select, signal);
  fill(found, note("Search for a node, or click one, to see its nearest neighbours."));
  const fields = [field("Relation", relation), field("Missing", end), el("button", {}, "Predict")];
  const prediction = form(predict, { class: "row", hidden: true }, fields);
  attempt(errors, async () => {
    const model = (await all(["models"], {}, signal)).find(({ name }) => name === job.spec.model);
    prediction.hidden = !model.dataset_kinds.includes("triples");
    isLayout = model.dataset_kinds.includes("vectors");
    // Only vectors have their neighbours searched for, and they have no links.
    unlinkedPart.hidden = isLayout && (job.best_spec ?? job.spec).params.neighbors != null;
  });
  const side = el(
    "div",
    { class: "side" },
    form(search, { class: "row" }, field("Node", text), el("button", {}, "Find")),
    unlinkedPart,
    prediction,
    errors,
    found,
  );
  return card("Map", el("div", { class: "explorer" }, map.node, side));
}
