// Pointing an alias at a job.

import { all, findAll, put, route } from "../api.js";
import { card, confirmed, el, field, fill, form, note, notice } from "../dom.js";
import { nameOf } from "../format.js";
import { headline } from "../jobs/metrics.js";
import { alerts, latest, loaded } from "../tasks.js";

export const aliasBadge = ({ name }) =>
  el("a", { class: "badge alias", href: "#/aliases" }, `@${name}`);

/** A job in a question about an alias. */
export const withScore = (job) => [nameOf(job), headline(job.metrics)].filter(Boolean).join(", ");

/** Resolves to the alias, or to nothing if the user thinks better of moving it. */
async function promote(name, job, keep, signal) {
  const alias = (await all(["aliases"], {}, signal)).find((each) => each.name === name);
  if (alias && !(await isMeant(alias, job, keep, signal))) return;
  // It is refused if the alias has moved since the user was asked.
  return put(route(["aliases", name]), { job: job.id, keep, replaces: alias?.job }, signal);
}

async function isMeant(alias, job, keep, signal) {
  const doomed = keep ? alias.history.filter((id) => id !== job.id).slice(keep - 1) : [];
  const jobs = await findAll([alias.job, ...doomed], signal);
  const deletion = `This deletes the alias's jobs beyond the last ${keep}, any older ones that were rolled back, and the datasets that only they used.`;
  return confirmed(`Move @${alias.name}? Its queries are then answered by the new job.`, [
    `From ${withScore(jobs.get(alias.job))}`,
    `To ${withScore(job)}`,
    ...(keep ? ["", deletion, ...doomed.map((id) => nameOf(jobs.get(id)))] : []),
  ]);
}

/** The card on a job's page. */
export const promotionCard = (job, signal) =>
  card(
    "Serve it under an alias",
    loaded(signal, async () => promotionForm(job, await all(["aliases"], {}, signal), signal)),
  );

function promotionForm(job, aliases, signal) {
  const [errors, state] = [alerts(), el("div", { "aria-live": "polite" })];
  const name = el("input", {
    list: "aliases",
    required: true,
    pattern: "@?[A-Za-z0-9][\\w.\\-]{0,62}",
    title: "Up to 63 letters, digits, _, . and -",
    placeholder: "such as shop",
  });
  const keep = el("input", { type: "number", min: 1, max: 10_000, placeholder: "all" });

  function show(current) {
    const own = current.filter((alias) => alias.job === job.id);
    const usage =
      "Programs ask for an alias in place of a job's id, and it can be moved and rolled back.";
    fill(
      state,
      own.length ? notice("succeeded", "It answers as", own.map(aliasBadge)) : note(usage),
    );
  }

  const move = latest(errors, signal, async (signal) => {
    await promote(name.value.replace(/^@/, ""), job, keep.valueAsNumber || null, signal);
    show(await all(["aliases"], {}, signal));
  });
  show(aliases);
  const controls = [field("Alias", name), field("Jobs to keep", keep), el("button", {}, "Promote")];
  return [
    state,
    form(move, { class: "row" }, controls),
    el(
      "datalist",
      { id: "aliases" },
      aliases.map((alias) => el("option", { value: alias.name })),
    ),
    errors,
  ];
}
