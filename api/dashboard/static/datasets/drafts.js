// The datasets that have been made of one file, while the user finds the right way to read it.

import { remove, route } from "../api.js";

/** A good reading joins the list `datasets`, and is deleted only once another one has worked. */
export function draftsAmong(datasets) {
  let good, failed;

  function drop(dataset) {
    if (!dataset) return;
    if (datasets.includes(dataset)) datasets.splice(datasets.indexOf(dataset), 1);
    remove(route(["datasets", dataset.id])).catch(() => {}); // it only clutters the list
  }

  function add(dataset) {
    drop(failed);
    failed = dataset.error && dataset;
    if (failed) return;
    drop(good);
    datasets.unshift((good = dataset));
  }

  /** The user has gone on to another file, so the good reading stays. */
  function release() {
    drop(failed);
    good = failed = null;
  }

  return { add, release, lastGood: () => good };
}
