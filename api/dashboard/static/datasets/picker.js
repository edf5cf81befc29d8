// The one control for files: upload one and see how it was read, or take an earlier upload or job.

import {
  button,
  el,
  field,
  fill,
  linkButton,
  named,
  note,
  notice,
  options,
  refresh,
  row,
  working,
} from "../dom.js";
import { spelled } from "../format.js";
import { titleOf } from "../forms/titles.js";
import { alerts, latest } from "../tasks.js";
import { draftsAmong } from "./drafts.js";
import { dropZone } from "./drop-zone.js";
import { fileKind, guessOf, kindTitle, serviceKind, TYPED } from "./kinds.js";
import { readOptions } from "./read-options.js";
import { description, sourceTitle } from "./reading.js";
import { checkReadable, upload } from "./upload.js";

/** The kind that leaves it to the file. */
export const GUESSED = "";

/**
 * `onChoice` is given a dataset that is ready, a job, or null. Any `datasets` are offered as earlier
 * uploads. Pickers share that list, and add theirs to it. Call `accept` before showing the picker.
 * With `isForMany`, a change of the kind is meant for the next file.
 */
export function filePicker(
  { title, hint, schemas, datasets, isLarge, isForMany },
  onChoice,
  signal,
) {
  const how = readOptions(schemas, readAgain, showControls);
  const [errors, status] = [alerts(linkTo), el("div", { "aria-live": "polite" })];
  const run = latest(errors, signal, (signal, work) => work(signal));
  const kind = el("select", { onchange: changeKind });
  const earlier = el("select", { "aria-label": "Earlier", onchange: () => set(earlier.value) });
  const [zone, kindPart] = [dropZone(take), field("The file holds", kind)];
  const clear = button("Clear", () => set(null));
  const readNow = () => linkButton("Read it now", readAgain);
  const stale = notice("warning", "The file has not been read with these options. ", readNow());
  const drafts = draftsAmong(datasets ?? []);

  let accepted;
  /** `shelved` is a choice that does not suit the form at present, and comes back once it does. */
  let chosen, shelved;
  /** The file that was dropped here, the reading under way, and what that reading took for granted. */
  let file, reading, implied;
  /** The next file corrects a dataset. It then has that one's `origin`: its base, and `remove`. */
  let [isCorrecting, origin] = [false, {}];
  /** The kind that the user has asked for, which outlasts those of earlier uploads. */
  let wantedKind;

  const sources = () => [
    (datasets ?? []).filter((each) => accepted.kinds.includes(each.kind)),
    accepted.jobs,
  ];
  const sourceWith = (id) =>
    sources()
      .flat()
      .find((each) => each.id === id);

  const isStale = () =>
    Boolean(chosen?.kind) &&
    (how.isChanged() || Boolean(file && implied !== JSON.stringify(accepted.implied)));

  function showControls() {
    const [uploads, jobs] = sources().map((all) => all.map((it) => [it.id, sourceTitle(it)]));
    const group = (label, pairs) => pairs.length > 0 && el("optgroup", { label }, options(pairs));
    const none = accepted.kinds.length ? "Or take an earlier one…" : "None";
    refresh(earlier, options([["", none]]), group("Uploads", uploads), group("Jobs", jobs));
    earlier.value = chosen?.id ?? "";
    earlier.hidden = earlier.length === 1;
    kindPart.hidden = kind.length < 2;
    zone.node.hidden = !kind.length;
    clear.hidden = how.again.hidden = !(file || chosen);
    how.node.hidden = chosen?.spec || !(isLarge || file || chosen);
    how.offerFor(kind.value || "graph", accepted.types);
    if (kind.value === TYPED && how.node.hidden) how.leading.hidden = true; // until there is a file
    stale.hidden = !isStale();
  }

  function showKind(name) {
    kind.value = accepted.kinds.includes(name) ? name : accepted.kinds[0];
    showControls();
  }

  function choose(source, ...shown) {
    chosen = source;
    fill(status, shown);
    showControls();
    onChoice(chosen ?? null);
  }

  function linkTo(name) {
    const other = name.replace(/^kind=/, "");
    const readAsOther = () => readAgain(showKind(other));
    return other !== kind.value && accepted.kinds.includes(other)
      ? linkButton(kindTitle(other), readAsOther)
      : how.linkTo(name);
  }

  /** Resolves to the dataset, or to null if a typed table still lacks its types. */
  async function send(signal) {
    if (kind.value === TYPED && !(await nameTable(signal))) return null;
    implied = JSON.stringify(accepted.implied);
    const query = { kind: serviceKind(kind.value), ...accepted.implied, ...origin, ...how.use() };
    const onProgress = (...state) => fill(status, working(...state));
    const dataset = await upload(file, query, onProgress, signal);
    drafts.add(dataset);
    how.offerColumns(dataset.error?.headings ?? dataset.headings);
    return dataset;
  }

  async function nameTable(signal) {
    let { source_type, target_type, relation_name } = how.values();
    if (!(source_type || target_type || relation_name)) {
      [source_type, target_type] = (await guessOf(file, signal)).types;
    }
    relation_name ??= source_type && target_type && `${source_type}-${target_type}`;
    how.set({ source_type, target_type, relation_name });
    return Boolean(relation_name);
  }

  /** The reader may find headings that the file's first bytes did not show. */
  async function sendGuessed(signal) {
    const guess = async (headings) => {
      const found = (await guessOf(file, signal, headings)).kind;
      return accepted.kinds.includes(found) ? found : "graph";
    };
    showKind(await guess());
    const dataset = await send(signal);
    if (dataset.kind !== "graph") return dataset;
    showKind(await guess(dataset.error?.headings ?? dataset.headings));
    return kind.value === "graph" ? dataset : send(signal);
  }

  /** `aside` is shown with the outcome. */
  const read = (aside) =>
    (reading = run(async (signal) => {
      const isGuessed = kind.value === GUESSED;
      choose(null, working("Uploading"));
      try {
        await checkReadable(file);
        const dataset = await (isGuessed ? sendGuessed : send)(signal);
        if (!dataset) {
          const lead = ["Give the types of the two columns of ", named(file.name), ". "];
          return choose(null, notice("warning", lead, readNow()));
        }
        if (dataset.error) how.node.open = true;
        const shown = [description(dataset, linkTo), aside, isGuessed && otherKinds(dataset)];
        choose(dataset.error ? null : dataset, shown, dataset.error && wayBack());
      } catch (error) {
        if (!signal.aborted) {
          choose(null, note(named(file.name), " has not been read. ", readNow()), wayBack());
        }
        throw error;
      }
    }));

  function otherKinds(dataset) {
    const likely = ["graph", "interactions", "triples", TYPED].filter((it) => it !== dataset.kind);
    const links = likely.map((name, index) => [index ? " · " : "", linkTo(name)]);
    return note("Its kind is a guess. You can also read it as ", links);
  }

  function wayBack() {
    const good = drafts.lastGood();
    const back = () => run(() => adopt(good, file));
    return (
      good && note("The last good reading is still stored. ", linkButton("Go back to it", back))
    );
  }

  function readAgain() {
    if (file) return read();
    const advice = "The service keeps no file. Choose it again, and it is read with these options.";
    fill(errors, notice("warning", advice));
    isCorrecting = true;
    zone.focus();
  }

  function take(picked) {
    const isSame = isCorrecting || picked.name === (file ?? chosen)?.name;
    const aside = !isSame && startAfresh();
    drafts.release();
    [file, isCorrecting] = [picked, Boolean(accepted.corrected)];
    read(aside);
  }

  /** The options of one file would misread another, unless the user has set them for it. */
  function startAfresh() {
    const left = how.isChanged() ? {} : how.values();
    const wasTyped = kind.value === TYPED;
    if (!how.isChanged()) how.clear();
    origin = {};
    how.offerColumns(null);
    showKind(wantedKind);
    const listed = Object.entries(left).map(([name, it]) => `${titleOf(name)}: ${spelled(it)}`);
    if (wasTyped || !Object.values(left).some(Boolean)) return null;
    const text = `It was read without the options of the file before (${listed.join(", ")}). `;
    return notice(
      "warning",
      text,
      linkButton("Use them", () => readAgain(how.set(left))),
    );
  }

  function changeKind() {
    wantedKind = kind.value;
    if (file && !(chosen && isForMany)) readAgain();
    else if (accepted.corrected) showControls();
    else set(null);
  }

  /** Puts the controls as they were when a dataset was read. Without one, it clears them. */
  function showReadingOf(dataset) {
    origin = dataset?.base ? { base: dataset.base, remove: dataset.options.remove } : {};
    how.clear();
    how.offerColumns(dataset?.error?.headings ?? dataset?.headings);
    how.set(dataset?.options ?? {});
    showKind(dataset ? fileKind(dataset) : wantedKind);
    how.use();
  }

  function adopt(source, itsFile) {
    [file, shelved, isCorrecting] = [itsFile, null, Boolean(accepted.corrected)];
    showReadingOf(source?.kind ? source : accepted.corrected);
    choose(source, source && description(source, linkTo));
  }

  const set = (id) =>
    run(() => {
      drafts.release();
      how.node.open = false;
      adopt(sourceWith(id));
      if (!id || chosen) return;
      fill(
        status,
        notice("warning", "The earlier choice is deleted or not ready. Choose another."),
      );
    });

  /**
   * `implied` are options that its uploads have unless the user sets them. `types` are those of the
   * typed graph that the ids belong to. Each file corrects the dataset `corrected`, if there is one.
   */
  function accept({ kinds = [], jobs = [], implied = {}, types, corrected }) {
    const isSame = String(kinds) === String(accepted?.kinds);
    accepted = { kinds, jobs, implied, types, corrected };
    if (isSame) showControls();
    else {
      fill(kind, options(kinds.map((it) => [it, kindTitle(it) || "Tell from the file"])));
      showKind(chosen?.kind ? fileKind(chosen) : wantedKind);
    }
    if (corrected) set(null);
    else if (shelved && !file && sourceWith(shelved.id)) set(shelved.id);
    else if (datasets && chosen && !sourceWith(chosen.id)) {
      const unsuited = chosen;
      set(null);
      shelved = unsuited;
    }
  }

  /** Resolves once the choice is the file as the options on the screen read it. */
  async function settle() {
    await reading;
    if (isStale()) await readAgain();
    if (!(isStale() || (file && !chosen))) return;
    focus();
    throw new Error(`${title}: the file has not been read as shown. Correct it, or clear it.`);
  }

  const focus = () => (zone.node.hidden ? earlier : zone).focus();
  const node = el(
    "fieldset",
    { class: `picker whole ${isLarge ? "large" : ""}` },
    el("legend", {}, title),
    hint && note(hint),
    row(kindPart, zone.node, earlier, clear),
    how.leading,
    errors,
    status,
    how.node,
    stale,
  );
  return { node, accept, set, settle, focus, linkTo, get: () => chosen?.id };
}
