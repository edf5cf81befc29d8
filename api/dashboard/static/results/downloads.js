// A job's files.

import { all, key, route, save } from "../api.js";
import { card, el, fill, table } from "../dom.js";
import { bytes } from "../format.js";
import { alerts, attempt } from "../tasks.js";

const CONTENTS = {
  "embeddings.parquet": "Ids and vectors, for pandas, DuckDB or Spark",
  "embeddings.npy": "The vectors, for NumPy",
  "embeddings.txt": "Ids and vectors as word2vec text, for gensim",
  "ids.json": "The id of each row of embeddings.npy",
  "context.parquet": "Context vectors",
  "relations.parquet": "The vectors of the relations",
  "relation_metrics.parquet": "MRR and hits for each relation and direction",
  "layout.png": "A picture of the layout",
  "manifest.json": "Spec, metrics, versions and checksums",
};

export function downloads(job, signal) {
  const [errors, list] = [alerts(), el("div")];

  function row({ name, size }) {
    const href = route(["jobs", job.id, "artifacts", name]);
    const state = el("span", { "aria-live": "polite" });
    const onclick = async (event) => {
      if (!key.get()) return;
      event.preventDefault();
      fill(state, " fetching…");
      await attempt(errors, () => save(href, name));
      fill(state);
    };
    return [
      [el("a", { href, download: name, onclick }, name), state],
      CONTENTS[name],
      bytes(size) ?? "made on request",
    ];
  }

  attempt(errors, async () => {
    const stored = await all(["jobs", job.id, "artifacts"], {}, signal);
    fill(list, table(["File", "Holds", "Size"], [...stored, { name: "embeddings.txt" }].map(row)));
  });
  return card("Downloads", errors, list);
}
