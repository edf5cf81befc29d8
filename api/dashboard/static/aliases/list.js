// Each alias, with the jobs that it has pointed at.

import { compareAddress } from "../addresses.js";
import { all, findAll, get, post, remove, route } from "../api.js";
import { action, button, card, confirmed, el, fill, note, row, table, titleBar } from "../dom.js";
import { moment } from "../format.js";
import { JOB_HEADINGS, jobCells } from "../jobs/list.js";
import { alerts, attempt, poll } from "../tasks.js";
import { withScore } from "./promotion.js";

const SHOWN_JOBS = 10;

const NONE =
  "An alias is a name such as @shop, which programs ask in place of a job's id. Make one on the page of a job that has succeeded.";

export function aliasesView(signal) {
  const [errors, list] = [alerts(), el("div")];
  let shown;
  const reload = poll(errors, signal, async (signal) => {
    const aliases = await all(["aliases"], {}, signal);
    if (JSON.stringify(aliases) === shown) return;
    const ids = aliases.flatMap(({ history }) => history.slice(0, SHOWN_JOBS));
    const jobs = await findAll(ids, signal);
    const cards = aliases.map((alias) => aliasCard(alias, jobs, () => reload()));
    fill(list, cards.length ? cards : card("No aliases yet", el("p", {}, NONE)));
    shown = JSON.stringify(aliases);
  });
  return [titleBar(el("h1", {}, "Aliases")), errors, list];
}

function aliasCard(alias, jobsById, reload) {
  const { name, history, promoted_at } = alias;
  const [refusals, url] = [alerts(), route(["aliases", name])];
  const jobs = history.map((id) => jobsById.get(id)).filter(Boolean);

  const back = button("Roll back", async () => {
    const move = [`From ${withScore(jobs[0])}`, `To ${withScore(jobs[1])}`];
    if (!confirmed(`Roll @${name} back? Its current job stays stored.`, move)) return;
    back.disabled = true;
    await attempt(refusals, async () => {
      // A rollback whose answer was lost must not be followed by a second one.
      if ((await get(url)).job === alias.job) await post(route(["aliases", name, "rollback"]));
    });
    back.disabled = false;
    reload();
  });
  back.disabled = jobs.length < 2;
  const erase = button("Delete alias", () => {
    if (!confirm(`Delete @${name}? Programs that ask for it will fail. Its jobs stay.`)) return;
    attempt(refusals, () => remove(url).then(reload));
  });
  const compare = jobs.length > 1 && action("Compare", compareAddress(jobs.map(({ id }) => id)));
  const older = history.length - jobs.length;
  return card(
    `@${name}`,
    note(
      "Programs ask ",
      el("code", {}, `/v1/jobs/@${name}`),
      `. Its job was promoted on ${moment(promoted_at)}.`,
    ),
    table(
      JOB_HEADINGS,
      jobs.map((job) => jobCells(job, [alias])),
      "jobs",
    ),
    older > 0 && note(`It has ${older} older jobs too.`),
    row(back, compare, erase),
    refusals,
  );
}
