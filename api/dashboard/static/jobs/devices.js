// How much of each device is reserved, and which devices a job has.

import { el, note } from "../dom.js";
import { bytes } from "../format.js";
import { message } from "../messages.js";

const placeOf = (worker, device) => `${device} on ${worker.hostname}`;

/** The devices on which a job is running now. */
export const placesOf = (job, workers) =>
  workers.flatMap((worker) =>
    worker.devices
      .filter(({ jobs }) => jobs.includes(job.id))
      .map((it) => placeOf(worker, it.name)),
  );

/** A job that has lost workers may go on with fewer than it asked for. */
export function deviceTitle({ device, plan, spec }) {
  const asked = spec.resources.workers ?? 1;
  if (!device || asked === 1) return device;
  const kinds = new Set(device.split(",").map((name) => name.split(":")[0]));
  const share = plan.workers < asked ? `${plan.workers} of ` : "";
  return `${share}${asked} workers (${[...kinds].join(", ")})`;
}

export function deviceList(workers) {
  if (!workers.length) {
    return message("warning", "No worker is running. Jobs wait until `graphkiln worker` starts.");
  }
  const tiles = workers.flatMap((worker) =>
    worker.devices.map(({ name, description, reserved_bytes, capacity_bytes, running_jobs }) =>
      el(
        "div",
        {},
        el("strong", {}, placeOf(worker, name)),
        note(description, worker.in_cluster && ". It can share a job with other workers."),
        el("progress", {
          value: reserved_bytes,
          max: capacity_bytes,
          "aria-label": `Reserved on ${name}`,
        }),
        note(
          `${bytes(reserved_bytes)} of ${bytes(capacity_bytes)} reserved, ${running_jobs} running`,
        ),
      ),
    ),
  );
  return el("div", { class: "tiles" }, tiles);
}
