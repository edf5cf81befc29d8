// A job's files.

import { artifactRoute, save } from "../api.js";
import { card, details, el, fill, table } from "../dom.js";
import { bytes } from "../format.js";
import { alerts, attempt } from "../tasks.js";

/** The files that users read themselves, in the order in which they are listed. */
const RESULTS = {
  "topk.parquet": "Everyone's list: id, rank, target and score",
  "topk.csv": "The same lists, for a spreadsheet",
  "embeddings.parquet": "Ids and vectors, for pandas, DuckDB or Spark",
  "embeddings.npy": "The vectors, for NumPy",
  "ids.json": "The id of each row of embeddings.npy",
  "embeddings.txt": "Ids and vectors as word2vec text, for gensim",
  "users.parquet": "The vectors of the users",
  "relations.parquet": "The vectors of the relations",
  "context.parquet": "Context vectors",
  "predictions.parquet": "Each node's likeliest label, and its probability",
  "relation_metrics.parquet": "MRR and hits for each relation and direction",
  "trials.parquet": "Each trial's settings and score",
  "layout.png": "A picture of the layout",
  "manifest.json": "Spec, metrics, versions and checksums",
};

const FOR_QUERIES = {
  "inputs.parquet": "What each item adds to a user's vector, for sessions",
  "content.json": "How features are scaled, for new items",
  "content.npy": "How features become vectors, for new items",
  "popularity.npy": "How popular each item is now, for users without a history",
  "seen_items.npy": "Each user's items, which recommendations leave out",
  "seen_unliked.npy": "Pairs of a user and an item that they saw and did not like",
  "seen_offsets.npy": "Where each user's part of seen_items.npy begins",
  "seen_weights.npy": "The weight of each entry of seen_items.npy",
  "event_items.npy": "The items of each user's events, oldest first",
  "event_times.npy": "The time of each event, in seconds since 1970",
  "event_weights.npy": "The weight of each event",
  "event_offsets.npy": "Where each user's part of event_items.npy begins",
  "edge_targets.npy": "Each node's neighbours",
  "edge_offsets.npy": "Where each node's part of edge_targets.npy begins",
  "edge_weights.npy": "The weight of each edge, if they have weights",
  "index.faiss": "The approximate index of links or recommendations",
  "neighbor_index.faiss": "The approximate index of neighbours",
  "link_ranker.json": "How links are ranked by the vectors and the graph together",
  "triples.npy": "The triples that it was trained on",
  "inherited_links.npy": "Links that only earlier jobs trained on",
  "messages.parquet": "What each node adds to a new neighbour's vector",
  "projection.json": "How features are scaled, for new nodes",
  "projection.npy": "How features become vectors, for new nodes",
  "classifier.parquet": "The weights of each label, for new nodes",
};

export function downloads(job, artifacts) {
  function cells({ name, size }) {
    const href = artifactRoute(job, name);
    const [errors, state] = [alerts(), el("span", { "aria-live": "polite" })];
    const onclick = async (event) => {
      event.preventDefault();
      fill(state, " fetching…");
      await attempt(errors, () => save(href, name));
      fill(state);
    };
    const link = el("a", { href, download: name, onclick }, name);
    return [
      [link, state, el("small", {}, RESULTS[name] ?? FOR_QUERIES[name]), errors],
      bytes(size) ?? "made on request",
    ];
  }
  const list = (files) => table(["File", "Size"], files.map(cells), "files");
  const results = Object.keys(RESULTS).flatMap((name) =>
    artifacts.filter((it) => it.name === name),
  );
  const rest = artifacts.filter((each) => !results.includes(each));
  const folded = rest.length > 0 && details("Files for querying a downloaded folder", list(rest));
  return card("Downloads", list(results), folded);
}
