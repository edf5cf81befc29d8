// The ways to make a new dataset of a stored one, which itself never changes.

import { linkOf } from "../addresses.js";
import { el, field, fill, form, note, working } from "../dom.js";
import { alerts, latest } from "../tasks.js";
import { fileKind, kindsLike, KINDS, TYPED } from "./kinds.js";
import { filePicker } from "./picker.js";
import { description } from "./reading.js";
import { upload } from "./upload.js";

const outcome = (made) => made && el("p", {}, "The new dataset is ", linkOf(made), ".");

function uploadCard(settings, accepted, signal) {
  const made = el("div");
  const onChoice = (dataset) => fill(made, outcome(dataset));
  const picker = filePicker({ ...settings, isLarge: true }, onChoice, signal);
  picker.accept(accepted);
  return { ...picker, node: el("section", { class: "card" }, picker.node, made) };
}

export function correction(dataset, schemas, signal) {
  const kept = dataset.base ? " The new dataset has the same base as this one." : "";
  const hint = `Set the options, and choose the file again.${kept}`;
  const likeBase = dataset.kind === "triples" ? [TYPED, "triples"] : [fileKind(dataset)];
  const accepted = { kinds: dataset.base ? likeBase : Object.keys(KINDS), corrected: dataset };
  return uploadCard({ title: "Read it differently", hint, schemas }, accepted, signal);
}

export function appending(dataset, schemas, signal) {
  const hint = "A new dataset gets this one's rows and the file's.";
  const accepted = { kinds: kindsLike(dataset), implied: { base: dataset.id } };
  return uploadCard({ title: "Append", hint, schemas }, accepted, signal).node;
}

export function removal(dataset, schemas, signal) {
  const ids = dataset.kind === "interactions" ? "ids under the heading user or item" : "ids";
  const hint = `A new dataset gets this one's rows without the file's. The file may also be one column of ${ids}. This dataset and its jobs keep the rows until you delete them.`;
  const implied = { base: dataset.id, remove: true };
  const accepted = { kinds: kindsLike(dataset).toReversed(), implied };
  const { node } = uploadCard({ title: "Remove rows", hint, schemas }, accepted, signal);
  if (dataset.num_events) node.append(cutInTime(dataset, signal));
  return node;
}

function cutInTime(dataset, signal) {
  const [errors, status] = [alerts(), el("div", { "aria-live": "polite" })];
  const since = el("input", { required: true, placeholder: "2024-01-31, or 90d" });
  const cut = latest(errors, signal, async (signal) => {
    const nothing = new File([], `${dataset.name.slice(0, 200)} since ${since.value}`);
    const query = { base: dataset.id, since: since.value };
    const onProgress = (...state) => fill(status, working(...state));
    const made = await upload(nothing, query, onProgress, signal).finally(() => fill(status));
    fill(status, description(made), !made.error && outcome(made));
  });
  return el(
    "div",
    {},
    note("Or drop the older events, with no file."),
    form(
      cut,
      { class: "row" },
      field("Keep events from", since),
      el("button", {}, "Drop the rest"),
    ),
    errors,
    status,
  );
}
