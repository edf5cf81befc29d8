// The spec to run a job again with.

import { post, route } from "../api.js";
import { flattened, nested, valueAt } from "../forms/schemas.js";

const CHOSEN_BY_THE_SERVICE = /^(dim|epochs|params|optimizer)\b/;

/** A search's other fields are stored as they were given. Each of these can settle the next. */
const CHOSEN_FOR_A_SEARCH = ["tune.seconds", "tune.trials", "tune.metric", "tune.space"];

/**
 * A job's spec has every default written out. Those are left out again, so that they follow when
 * the user changes the preset, the model or the data, and so that `tune` may search them.
 */
export async function withoutDefaults(spec, signal) {
  const open = spec.tune
    ? CHOSEN_FOR_A_SEARCH
    : flattened(spec).flatMap(([path]) => (CHOSEN_BY_THE_SERVICE.test(path) ? [path] : []));
  const given = flattened(spec).filter(([path]) => !open.includes(path));
  // Defaults depend on each other, so a value that is kept can change those of the rest.
  for (let left = open; ;) {
    const shorter = { ...(spec.tune && { tune: {} }), ...nested(given) };
    const plan = await post(route(["jobs", "estimate"]), shorter, signal).catch((error) => {
      if (error.status !== 422) throw error;
    });
    if (!plan) return spec; // an input has been deleted, or is still being read
    const textAt = (within, path) => JSON.stringify(valueAt(within, path));
    const differing = left.filter((path) => textAt(spec, path) !== textAt(plan.spec, path));
    if (!differing.length) return shorter;
    const own = spec.tune ? differing.slice(0, 1) : differing;
    given.push(...own.map((path) => [path, valueAt(spec, path)]));
    left = left.filter((path) => !own.includes(path));
  }
}
