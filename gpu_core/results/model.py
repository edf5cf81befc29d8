"""A trained model: what `fit` returns, what `load` opens, and what queries are asked of."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import pyarrow as pa

from gpu_core.data.columns import SlicedColumn
from gpu_core.data.context import BuildContext
from gpu_core.data.datasets import Dataset, Graph, Interactions, Triples, Vectors, one_array
from gpu_core.data.merging import graph_of
from gpu_core.data.node_types import NodeTypes
from gpu_core.data.seconds import stored_in_seconds
from gpu_core.data.threads import for_each
from gpu_core.engine.tables import HostTable
from gpu_core.results.artifacts import Artifact, Saving, exported_ids
from gpu_core.results.chunks import CHUNK_NUMBERS, WORKING_BYTES, chunks, on_disk, places_in
from gpu_core.results.classifier import Classifier
from gpu_core.results.files import Files, MemoryFiles, StoredFiles
from gpu_core.results.index import INDEXES, Effort, Index
from gpu_core.results.link_finder import LinkFinder
from gpu_core.results.link_types import RELATION_TYPES, LinkTypes, linked_types
from gpu_core.results.links import (
    SEEN_WEIGHTS_FILE,
    KnownLinks,
    Linked,
    has_links,
    is_undirected,
    link_chunks,
    stored_links,
)
from gpu_core.results.names import Names
from gpu_core.results.ranking import NO_ROWS
from gpu_core.results.scorer import Scorer
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import UnsuitableQueryError

MANIFEST = "manifest.json"
INHERITED_LINKS = "inherited_links.npy"
"""Links that the vectors learned in earlier jobs, and that this job's dataset lacks."""

_ROW_WIDTH = 16
_PASS_KNOWN = "Pass the training file: `--known FILE`, or in Python `load(folder, known=FILE)`."


def untrained_file(stem: str) -> str:
    """The artifact with the rows of `{stem}.parquet` that training never reached, if any."""
    return f"untrained_{stem}.npy"


class Model:
    def __init__(
        self,
        manifest: dict[str, Any],
        files: Files,
        scorer: type[Scorer],
        dataset: Dataset | None = None,
        scratch: Path | None = None,
    ) -> None:
        """`dataset` is what it was trained on. Left out, the links in `files` stand in for it."""
        self.manifest, self.files, self.scratch = manifest, files, scratch
        self.spec: dict[str, Any] = manifest["spec"]
        self.name: str = self.spec["model"]
        self._scorer, self._dataset = scorer, dataset
        self._inverse_lengths: dict[str, np.ndarray] = {}
        self._untrained: dict[str, np.ndarray] = {}
        self.indexes: dict[str, Index] = {}
        """Those that are open, by their files' names."""

    @property
    def metrics(self) -> dict[str, float]:
        return self.manifest["metrics"]

    @property
    def vectors(self) -> HostTable:
        return self.files.table("embeddings")

    @cached_property
    def dataset(self) -> Dataset | None:
        """The links that the model was trained on, or None if none is known."""
        if (dataset := self._dataset) is None:
            return stored_links(self.files, self.manifest.get("graph"))
        if isinstance(dataset, Triples) and (graph := self.manifest.get("graph")):
            context = BuildContext(4 * WORKING_BYTES, self.scratch)
            dataset = stored_links(self.files, graph) or graph_of(dataset, context)
        if isinstance(dataset, Graph | Interactions) and len(dataset.ids) < len(self.vectors):
            return dataset.with_ids(self.files.ids("embeddings"))  # those that only features have
        return dataset

    @property
    def link_counts(self) -> Counts:
        """Those of `dataset`. A graph of triples counts them as a service's record of it does."""
        counts = self.require_links().counts
        if not counts.relations and self.manifest.get(RELATION_TYPES):
            counts = counts.model_copy(update={"relations": len(self.relations)})
        if isinstance(self._dataset, Triples):
            counts = counts.model_copy(update={"edges": len(self._dataset.triples)})
        return counts

    @property
    def lacks_links(self) -> bool:
        """Whether it learned from links that are not at hand."""
        return self._scorer.predicts_links and not isinstance(self.dataset, Linked)

    def require_links(self) -> Linked:
        if not isinstance(self.dataset, Linked):
            raise UnsuitableQueryError(
                "This needs the links that the vectors were trained on, and their folder has none. "
                + _PASS_KNOWN
            )
        return self.dataset

    def known_links(self, asked: np.ndarray, any_link: bool = False) -> list[np.ndarray]:
        """The answers to a few queries that are in the dataset, as `KnownLinks` gives them."""
        return list(KnownLinks(self.dataset, asked, any_link=any_link, touching=self._link_finder))

    @cached_property
    def _link_finder(self) -> LinkFinder | None:
        if not isinstance(self.dataset, Graph | Triples):
            return None
        return LinkFinder(self.dataset, self.files, self.zeros)

    def require_history(self) -> Interactions:
        """A recommender's dataset with its weights and times, which a folder may lack."""
        dataset = cast(Interactions, self.require_links())
        events = [name for name in self.manifest.get("checksums", ()) if name.startswith("event_")]
        if self._dataset is None and any(
            it not in self.files for it in (SEEN_WEIGHTS_FILE, *events)
        ):
            raise UnsuitableQueryError(f"This folder lacks the weights and times. {_PASS_KNOWN}")
        return dataset

    @cached_property
    def pair_times(self) -> SlicedColumn:
        """For interactions that release 0.2.0 stored: each pair's latest time, in seconds."""
        return stored_in_seconds(cast(np.ndarray, self.require_history().times))

    @cached_property
    def scorer(self) -> Scorer:
        """The score of a link."""
        return self._scorer(self)

    @cached_property
    def similarity(self) -> Scorer:
        """The score of a neighbour."""
        return self.scorer if self.scorer.is_layout else Scorer(self)

    def index_of(self, scorer: Scorer) -> Index | None:
        """The index of `scorer` or of `similarity`, if the job made one and its file is here."""
        kind = "links" if scorer is self.scorer else "neighbors"
        if not (effort := self.manifest.get(INDEXES, {}).get(kind)):
            return None
        if (file := effort["file"]) not in self.indexes and file in self.files:
            self.indexes[file] = Index(self.files.read(file), Effort(**effort), len(self.vectors))
        return self.indexes.get(file)

    @cached_property
    def classifier(self) -> Classifier | None:
        return Classifier.of(self.files, self.manifest)

    @property
    def has_users(self) -> bool:
        """The vectors are those of items, and the users' are beside them."""
        return self._scorer.head_stem == "users"

    @cached_property
    def ids(self) -> Names:
        return self._names("embeddings", "item" if self.has_users else "node")

    @cached_property
    def relations(self) -> Names:
        """A node model has the relations of a typed graph, which stand for the types they link."""
        if self._scorer.has_relations:
            return self._names("relations", "relation")
        if not (rows := self.manifest.get(RELATION_TYPES)):
            raise UnsuitableQueryError(f"A {self.name} job has no relations. Leave `relation` out.")
        return Names(pa.array([row[1] for row in rows]).unique(), "relation", self.scratch)

    @cached_property
    def link_types(self) -> LinkTypes | None:
        """None if the ids have no types, or if nothing tells which of them are linked."""
        rows = self.manifest.get(RELATION_TYPES)
        if rows == [] or self.has_users or not (nodes := NodeTypes.of(self.ids.array, self.zeros)):
            return None
        if rows:
            return LinkTypes.named(nodes, rows, self.relations.array, self._scorer.has_relations)
        if not isinstance(dataset := self.dataset, Graph | Triples):
            return None
        return LinkTypes(nodes, linked_types(dataset, nodes), not is_undirected(dataset))

    @cached_property
    def users(self) -> Names:
        if not self.has_users:
            raise UnsuitableQueryError(
                f"A {self.name} job has no users. Use `predict`, or upload the file with "
                "kind=interactions and train a recommender, such as `als`."
            )
        # A shop passes errors on to its customers, who must not learn each other's ids.
        return self._names("users", "user", suggests=False)

    def _names(self, stem: str, noun: str, suggests: bool = True) -> Names:
        ids = exported_ids(self.dataset)[stem] if self.dataset else self.files.ids(stem)
        return Names(
            ids, noun, self.scratch, suggests, partial(self.files.derived, f"{stem}-index")
        )

    def zeros(self, count: int, dtype: type[np.generic]) -> np.ndarray:
        """Room for a number about each row. Beside stored files, the system can page it out."""
        if isinstance(self.files, MemoryFiles):
            return np.zeros(count, dtype)
        return on_disk(count, 1, dtype, self.scratch)[:, 0]

    def inverse_lengths(self, stem: str = "embeddings") -> np.ndarray:
        """float32[rows]: one over the length of each vector, and 0 for a zero vector."""
        if stem not in self._inverse_lengths:
            make = partial(self._invert_lengths, stem)
            self._inverse_lengths[stem] = self.files.derived(f"{stem}-inverse-lengths", make)
        return self._inverse_lengths[stem]

    def _invert_lengths(self, stem: str) -> np.ndarray:
        table = self.files.table(stem)
        inverses = self.zeros(len(table), np.float32)

        def fill(part: slice) -> None:
            lengths = np.sqrt(np.vecdot(vectors := table[part], vectors))
            np.divide(1, lengths, out=inverses[part], where=lengths > 0)

        for_each(fill, chunks(len(table), 4 * table.dim), lambda _: CHUNK_NUMBERS)
        return inverses

    def untrained(self, stem: str = "embeddings") -> np.ndarray:
        """The ascending rows whose vectors say nothing: they are zero, or still random."""
        if stem not in self._untrained:
            self._untrained[stem] = self._find_untrained(stem)
        return self._untrained[stem]

    def _find_untrained(self, stem: str) -> np.ndarray:
        """Most rows can be untrained, so they are gathered a chunk at a time."""
        recorded, evidence = NO_ROWS, []  # an array of evidence is zero for an untrained row
        if stem in self.manifest.get("untrained", ()):
            recorded = self.files.array(untrained_file(stem))
        # Releases before 0.3.0 kept no record, but there a row learns only from its own links.
        is_unrecorded = "untrained" not in self.manifest and self.dataset
        if is_unrecorded and not (self.spec.get("features") or self.spec.get("init_from")):
            linked = has_links(cast(Dataset, self.dataset))
            evidence.append(linked.get(stem, linked["embeddings"]))
        if not (self.scorer.is_layout or stem in ("context", "relations")):
            evidence.append(self.inverse_lengths(stem))
        if all(each.all() for each in evidence):
            return recorded
        rows, count = self.zeros(len(evidence[0]), np.int64), 0
        for part in chunks(len(rows), _ROW_WIDTH):
            is_untrained = np.any([each[part] == 0 for each in evidence], axis=0)
            is_untrained[places_in(recorded, part)] = True
            found = part.start + np.flatnonzero(is_untrained)
            rows[count : count + len(found)] = found
            count += len(found)
        return rows[:count]

    def learned_links(self) -> Iterator[np.ndarray]:
        """Chunks of all the links that these vectors may have learned, in any job."""
        if isinstance(self.dataset, Linked):
            yield from link_chunks(self.dataset)
        if self.manifest.get("inherited_links"):
            yield self.files.array(INHERITED_LINKS)

    def as_vectors(self) -> Vectors:
        """The embeddings as a dataset, for a layout or as another model's features."""
        return Vectors(one_array(self.ids.array), self.vectors[:])

    def matches(self, dataset: Dataset) -> bool:
        """Whether the rows have the names of `dataset`, in its order."""
        return all(
            pa.chunked_array(
                self.files.ids(stem)[: len(ids) if self.spec.get("features") else None]
            )
            .cast(ids.type)
            .equals(pa.chunked_array([ids]))
            for stem, ids in exported_ids(dataset).items()
            if stem != "relations" or self._scorer.has_relations
        )

    def save(self, folder: Path | Saving) -> list[Artifact]:
        """Write the artifacts that the spec's `outputs` ask for, and the manifest last."""
        omitted = self.manifest.get("omitted", ())
        writers = {name: each for name, each in self.files.writers().items() if name not in omitted}
        saving = folder if isinstance(folder, Saving) else Saving(folder)
        return saving.finish(writers, self.manifest)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the artifacts' bytes, since neither mapped nor pinned memory travels."""
        contents = {name: self.files.read(name) for name in self.files.writers()}
        dataset = None if stored_links(self.files, self.manifest.get("graph")) else self._dataset
        return _from_contents, (self.manifest, contents, self._scorer, dataset)


def _from_contents(
    manifest: dict[str, Any],
    contents: dict[str, pa.Buffer],
    scorer: type[Scorer],
    dataset: Dataset | None,
) -> Model:
    return Model(
        manifest,
        StoredFiles(contents.__getitem__, contents, manifest.get("omitted", ())),
        scorer,
        dataset,
    )
