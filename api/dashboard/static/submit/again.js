// The spec to run a job again with.

import { post, route } from "../api.js";
import { flattened, nested, valueAt } from "../forms/schemas.js";

const CHOSEN_BY_THE_SERVICE = /^(dim|epochs|params|optimizer)\b/;

/**
 * A job's spec has every default written out. Those are left out again, so that they follow when
 * the user changes the preset, the model or the data, and so that `tune` may search them.
 */
export async function withoutDefaults(spec, signal) {
  if (spec.tune) return spec; // its other fields are still as they were given
  const pairs = flattened(spec);
  const given = pairs.filter(([path]) => !CHOSEN_BY_THE_SERVICE.test(path));
  // Defaults depend on each other, so a value that is kept can change those of the rest.
  for (;;) {
    const plan = await post(route(["jobs", "estimate"]), nested(given), signal).catch((error) => {
      if (error.status !== 422) throw error;
    });
    if (!plan) return spec; // an input has been deleted, or is still being read
    const differs = ([path, value]) => String(value) !== String(valueAt(plan.spec, path));
    const own = pairs.filter((pair) => !given.includes(pair) && differs(pair));
    if (!own.length) return nested(given);
    given.push(...own);
  }
}
