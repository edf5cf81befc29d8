// How much of each device is reserved.

import { el, note } from "../dom.js";
import { bytes } from "../format.js";
import { message } from "../messages.js";

export function deviceList(workers) {
  if (!workers.length) {
    return message("warning", "No worker is running. Jobs wait until `graphkiln worker` starts.");
  }
  const tiles = workers.flatMap((worker) =>
    worker.devices.map(({ name, description, reserved_bytes, capacity_bytes, running_jobs }) =>
      el(
        "div",
        {},
        el("strong", {}, `${name} on ${worker.hostname}`),
        note(description),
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
