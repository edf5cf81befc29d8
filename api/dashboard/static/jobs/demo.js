// What an empty service offers: a first job in one click.

import { addressOf } from "../addresses.js";
import { fetchFile, submitJob } from "../api.js";
import { upload } from "../datasets/upload.js";
import { action, card, el, fill, row, working } from "../dom.js";
import { alerts, attempt } from "../tasks.js";

export function demoOffer(signal) {
  const [errors, status] = [alerts(), el("div", { "aria-live": "polite" })];
  const start = el("button", { class: "primary", onclick: run }, "Run the demo");
  const uploaded = {}; // a second try goes on where the first one failed

  async function send(name, kind) {
    const onProgress = (...state) => fill(status, working(...state));
    uploaded[name] ??= await upload(
      await fetchFile(`demo/${name}`, signal),
      { kind },
      onProgress,
      signal,
    );
    return uploaded[name].id;
  }

  async function run() {
    start.disabled = true;
    await attempt(errors, async () => {
      const [dataset, labels] = await Promise.all([
        send("friends.csv", "graph"),
        send("clubs.csv", "labels"),
      ]);
      const spec = { dataset, name: "Demo: friends", model: "deepwalk", evaluate: { labels } };
      location.hash = addressOf((await submitJob(spec, {}, signal)).id);
    });
    fill(status);
    start.disabled = false;
  }

  return card(
    "No jobs yet",
    el(
      "p",
      {},
      "The demo embeds a made-up graph of friends, and shows that the vectors find their clubs.",
    ),
    row(start, action("Use your own file", "#/new")),
    status,
    errors,
  );
}
