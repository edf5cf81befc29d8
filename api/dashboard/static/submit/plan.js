// A job's memory plan, or why there is none.

import { button, facts, note, notice, row } from "../dom.js";
import { bytes, count, decimal, spelled } from "../format.js";
import { titleOf } from "../forms/titles.js";
import { message, prose } from "../messages.js";

export function planFacts(plan, linkTo) {
  const { dim, epochs, tune } = plan.spec;
  const length = epochs == null ? "" : ` for ${decimal(epochs)} epochs`;
  return [
    plan.warnings.map((text) => message("warning", text, linkTo)),
    facts(
      [
        [`Needed on ${plan.device}`, bytes(plan.device_bytes + plan.overhead_bytes)],
        ["Of that, the job's own data", bytes(plan.device_bytes)],
        ["Available", bytes(plan.capacity_bytes)],
        ["Host memory", bytes(plan.host_bytes)],
        ["Partitions", plan.partitions],
      ],
      "figures",
    ),
    plan.workers > 1 && note(`These figures are for each of the ${plan.workers} workers.`),
    tune
      ? note(`It will try up to ${count(tune.trials)} settings, and train with the best.`)
      : dim && note(`It will train vectors of ${dim} numbers${length}.`),
  ];
}

/** `change` is given a field's path and a value with which the job would fit. */
export function refusalOf({ detail, needed_bytes, available_bytes, would_fit }, linkTo, change) {
  if (!would_fit) return message("error", detail, linkTo);
  const remedy = ([path, value]) => {
    const shown = path === "resources.memory_limit" ? bytes(value) : spelled(value);
    return button(`${titleOf(path)}: ${shown ?? "automatic"}`, () => change(path, value));
  };
  const lead = `It does not fit: ${bytes(needed_bytes - available_bytes)} short. `;
  return [
    notice("error", lead, prose(detail, linkTo)),
    row(would_fit.flatMap(Object.entries).map(remedy)),
  ];
}
