// Starting from the vectors of an earlier job.

import { checkbox, el, field, fill, options } from "../dom.js";
import { jobTitle } from "../format.js";

/** `onChoice` is given the job. */
export function warmStart(onChoice) {
  const freeze = el("input", { type: "checkbox", disabled: true });
  const select = el("select");
  const node = el(
    "div",
    { class: "row" },
    field("Start from", select),
    checkbox("Keep its vectors, and train only new nodes", freeze),
  );
  let offered = [];

  select.addEventListener("change", () => {
    freeze.disabled = !select.value;
    if (select.value) onChoice(offered.find(({ id }) => id === select.value));
  });

  function offer(jobs) {
    const chosen = jobs.find(({ id }) => id === select.value)?.id ?? "";
    offered = jobs;
    fill(select, options([["", "scratch"], ...jobs.map((job) => [job.id, jobTitle(job)])]));
    [select.value, freeze.disabled, node.hidden] = [chosen, !chosen, !jobs.length];
  }

  const value = () => (select.value ? { job: select.value, freeze: freeze.checked } : null);
  return { node, offer, value };
}
