// One dataset: how it was read, the jobs that use it, and making another of it.

import { linkOrDeleted, newJobAddress } from "../addresses.js";
import { all, find, remove, route } from "../api.js";
import {
  action,
  badge,
  button,
  card,
  el,
  facts,
  fill,
  named,
  note,
  refresh,
  table,
  titleBar,
} from "../dom.js";
import { bytes, moment, shortened } from "../format.js";
import { loadSchemas } from "../forms/schemas.js";
import { JOB_HEADINGS, jobCells } from "../jobs/list.js";
import { messagesOf } from "../messages.js";
import { alerts, attempt, loaded, poll } from "../tasks.js";
import { appending, correction, removal } from "./changes.js";
import { kindTitle } from "./kinds.js";
import { reading, relationToBase } from "./reading.js";

export const datasetView = (id, signal) =>
  loaded(signal, async () => {
    const [schemas, dataset] = await Promise.all([
      loadSchemas(signal),
      find(route(["datasets", id]), signal),
    ]);
    const base = dataset?.base && (await find(route(["datasets", dataset.base]), signal));
    if (dataset) return parts(dataset, base, schemas, signal);
    return [el("h1", {}, "No such dataset"), note(`${id} was deleted, or is another key's.`)];
  });

function parts(dataset, base, schemas, signal) {
  const url = route(["datasets", dataset.id]);
  const [errors, refusals] = [alerts(), alerts()];
  const [heading, about, users] = [el("div"), el("div"), el("div")];
  const [mending, changes] = [el("div"), el("div", { class: "halves" })];
  const erase = button("Delete dataset", () => {
    if (!confirm(`Delete ${shortened(dataset.name)}? Finished jobs keep their vectors.`)) return;
    attempt(refusals, () => remove(url).then(() => (location.hash = "#/datasets")));
  });
  const use = action("New job", newJobAddress({ dataset: dataset.id }), "primary");

  function show() {
    const isReady = dataset.status === "ready";
    // A file cannot be appended again to a base that is gone.
    const isCorrectable =
      dataset.status !== "parsing" && dataset.upload_bytes && (base || !dataset.base);
    const reread = isCorrectable ? correction(dataset, schemas, signal) : null;
    const isDoubtful = dataset.error || dataset.warnings.length > 0;
    fill(heading, el("h1", {}, named(dataset.name), badge(dataset.status)), note(dataset.id));
    fill(
      about,
      dataset.waiting_for && note(`Waiting for ${dataset.waiting_for}.`),
      facts([
        ["Holds", kindTitle(dataset.kind)],
        [relationToBase(dataset), dataset.base && linkOrDeleted(base)],
        ["File size", bytes(dataset.upload_bytes)],
        ["Stored size", bytes(dataset.stored_bytes)],
        ["Uploaded", moment(dataset.created_at)],
      ]),
      reading(dataset),
      messagesOf(dataset, reread?.linkTo),
    );
    use.hidden = !isReady || dataset.kind === "labels";
    const canChange = isReady && dataset.kind !== "vectors";
    fill(mending, isDoubtful && reread?.node);
    fill(
      changes,
      canChange && [appending, removal].map((change) => change(dataset, schemas, signal)),
      !isDoubtful && reread?.node,
    );
  }

  show();
  poll(errors, signal, async () => {
    if (dataset.status === "parsing") show((dataset = (await find(url, signal)) ?? dataset));
    const jobs = await all(["jobs"], { dataset: dataset.id }, signal);
    const list = table(
      JOB_HEADINGS,
      jobs.map((job) => jobCells(job)),
      "long jobs",
    );
    refresh(users, jobs.length ? list : note("No job uses it."));
  });
  return [
    titleBar(heading, use, erase),
    errors,
    refusals,
    card("Contents", about),
    mending,
    card("Jobs that use it", users),
    changes,
  ];
}
