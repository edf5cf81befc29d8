"""The data that a job is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa

from gpu_core.catalog import task_of
from gpu_core.data.datasets import (
    Dataset,
    Graph,
    Interactions,
    Labels,
    SparseVectors,
    Triples,
    Vectors,
    is_pruned,
    joined_ids,
    places_among,
)
from gpu_core.data.merging import graph_of
from gpu_core.data.readers.source import excerpts
from gpu_core.data.typed_vectors import Features, TypedVectors
from gpu_core.job.defaults import AnySpec, inherit
from gpu_core.job.matches import NameLists, check_matches
from gpu_core.job.spec import TrainingSpec
from gpu_core.results.link_types import relation_types
from gpu_core.results.links import Linked, tails_of
from gpu_core.results.model import Model
from gpu_core.results.warm_start import WarmStart
from gpu_core.spec.counts import TRAINED_ON, Counts
from gpu_core.spec.errors import SpecError, Warn
from gpu_core.spec.spec import INPUT_PATHS
from gpu_core.tasks.labels import only
from gpu_core.tasks.runner import TaskData


@dataclass(frozen=True)
class Inputs:
    """Each field holds what the spec's field of that name refers to."""

    dataset: Dataset | Model
    features: Dataset | Model | TypedVectors | None = None
    init_from: Model | None = None
    labels: Labels | None = None
    test_labels: Labels | None = None
    valid: Dataset | None = None
    test: Dataset | None = None

    @classmethod
    def of(cls, named: Mapping[str, Any]) -> Self:
        """`named` has `dataset`, and what each of `Spec.inputs` refers to."""
        own = dict(named)
        if listed := sum(name.startswith("features.") for name in named):
            own["features"] = TypedVectors.of([own.pop(f"features.{it}") for it in range(listed)])
        return cls(**own)

    @property
    def earlier_models(self) -> list[Model]:
        """The models whose vectors go into the new ones."""
        return [each for each in (self.init_from, self.features) if isinstance(each, Model)]

    def named_in(self, spec: AnySpec) -> AnySpec:
        """The spec, with a name for each of these inputs that it does not mention."""
        named = {name.partition(".")[0] for name in spec.inputs()}
        unnamed: dict[str, Any] = {
            path: name
            for name, path in INPUT_PATHS.items()
            if getattr(self, name) is not None and name not in named
        }
        if "features" in unnamed and isinstance(self.features, TypedVectors):
            unnamed["features"] = list(self.features.by_type)
        return spec.with_values(unnamed) if unnamed else spec

    def inherited_by(self, spec: AnySpec) -> AnySpec:
        """The spec, with what it takes over from the model that it starts from."""
        if self.init_from is None:
            return spec
        earlier = {name: it for name, it in self.init_from.spec.items() if name != "dataset"}
        return inherit(spec, TrainingSpec.model_validate(earlier))

    def counts(self, model: str) -> Counts:
        """The sizes that the defaults and the plan of that model follow from."""
        given = {path: getattr(self, name) for name, path in INPUT_PATHS.items()}
        others = {path: _counts_of(each) for path, each in given.items() if each is not None}
        if not isinstance(source := self.dataset, Model):
            return task_of(model).counts_as_trained(source.counts).with_others(others)
        if task_of(model).queries_its_source and isinstance(source.dataset, Linked):
            others[TRAINED_ON] = source.link_counts
        return _counts_of(source).model_copy(update={"edges": 0}).with_others(others)


def _counts_of(given: Dataset | Model | TypedVectors) -> Counts:
    return counts_of_model(given) if isinstance(given, Model) else given.counts


def counts_of_model(model: Model) -> Counts:
    """A model's counts: its embeddings as vectors, and as `edges` the links that they learned."""
    links = model.manifest.get("inherited_links", 0)
    if isinstance(dataset := model.dataset, Linked):
        links += len(dataset.triples if isinstance(dataset, Triples) else tails_of(dataset))
    nodes, dim = model.vectors.shape
    return Counts(nodes=nodes, features=dim, edges=links, id_bytes=model.ids.array.nbytes)


def dataset_of(given: Dataset | Model) -> Dataset:
    return given.as_vectors() if isinstance(given, Model) else given


def task_data(
    spec: TrainingSpec, inputs: Inputs, metrics: dict[str, float], warn: Warn
) -> TaskData:
    """The inputs as a task takes them, before links are split. Adds to `metrics`.

    Raises SpecError for inputs that would give a wrong result.
    """
    given = {path: getattr(inputs, name) for name, path in INPUT_PATHS.items()}
    given["dataset"] = inputs.dataset
    if isinstance(inputs.features, TypedVectors):
        del given["features"]
        given |= zip(spec.feature_inputs(), inputs.features.by_type.values(), strict=True)
    check_matches(spec, {path: NameLists.of(it) for path, it in given.items() if it is not None})
    source = inputs.dataset if isinstance(inputs.dataset, Model) else None
    dataset, features = dataset_of(inputs.dataset), None
    types = relation_types(dataset) if isinstance(dataset, Triples) else None
    if isinstance(dataset, Triples) and task_of(spec.model).takes_edges:
        dataset = graph_of(dataset)
    labels, test_labels, warm_start = inputs.labels, inputs.test_labels, None
    if inputs.features is not None:
        own = inputs.features
        features = cast(Features, own if isinstance(own, TypedVectors) else dataset_of(own))
        dataset = _with_nodes_of(cast(Graph | Interactions, dataset), features)
    blanked: list[str] = []
    if labels:
        all_labels = [labels, test_labels] if test_labels else [labels]
        unlabelled = partial(_without_labels, labels=all_labels, blanked=blanked, warn=warn)
        match inputs.features or inputs.dataset:
            case TypedVectors(by_type):
                features = TypedVectors(
                    {type_: unlabelled("features", own) for type_, own in by_type.items()}
                )
            case Vectors() | SparseVectors() as vectors if features:
                features = unlabelled("features", vectors)
            case Vectors() | SparseVectors() as vectors:
                dataset = unlabelled("dataset", vectors)
    if labels and test_labels:
        test_labels, seen = unseen_labels(test_labels, labels, warn)
        metrics |= seen
    if spec.init_from:
        pruned_ids = len(dataset_of(inputs.dataset).ids) if is_pruned(inputs.dataset) else None
        warm_start = WarmStart(inputs.init_from, dataset, spec.init_from.freeze, pruned_ids)
        metrics |= warm_start.check(spec, warn)
    return TaskData(
        dataset,
        labels=labels,
        test_labels=test_labels,
        features=features,
        label_columns=blanked,
        relation_types=types,
        source=source,
        init_from=warm_start,
        tuned=spec.tune is not None,
    )


def _without_labels(
    field: str, given: Vectors | SparseVectors, labels: list[Labels], blanked: list[str], warn: Warn
) -> Vectors | SparseVectors:
    """The vectors without the columns that are the labels, whose names are added to `blanked`."""
    from gpu_core.job.label_columns import without_label_columns  # SciPy is slow to import

    vectors, names = without_label_columns(given, labels)
    blanked += names
    categories = vectors.category_columns if isinstance(vectors, Vectors) else None
    if names and len(names) == vectors.counts.features + len(set(categories or ())):
        raise SpecError(field, "Its only columns are the labels over again. Give other features.")
    if names:
        warn(f"Left out the features {excerpts(names)}, which are the labels over again.")
    return vectors


def _with_nodes_of(graph: Graph | Interactions, features: Features) -> Graph | Interactions:
    """The dataset, with a node or item for each of the features' ids that it lacks."""
    each_type = features.by_type.values() if isinstance(features, TypedVectors) else [features]
    if any(_is_off_by_one(graph.ids, own.ids) for own in each_type):
        raise SpecError(
            "features",
            "The dataset's ids count from 1 and the features' rows from 0, so each would get "
            "the next one's features. Put a row of zeros in front, or give the rows ids.",
        )
    return graph.with_ids(joined_ids(graph.ids, features.ids))


def _is_off_by_one(ids: pa.Array, rows: pa.Array) -> bool:
    """Whether the `rows` count from 0 and the `ids` from 1, within any type that they have."""
    prefix = (first := rows[0].as_py())[: first.find(":") + 1]
    zero, last, beyond = (f"{prefix}{number}" for number in (0, len(rows) - 1, len(rows)))
    counts_from_zero = (first, rows[-1].as_py()) == (zero, last)
    return counts_from_zero and ids.index(zero).as_py() < 0 <= ids.index(beyond).as_py()


def unseen_labels(test: Labels, training: Labels, warn: Warn) -> tuple[Labels, dict[str, float]]:
    """`test` without the nodes that the classifier learns from, and a metric that counts those."""
    rows = np.flatnonzero(places_among(test.ids, training.ids) < 0)
    if not (count := len(test.ids) - len(rows)):
        return test, {}
    if not len(rows):
        raise SpecError(
            "evaluate.test_labels",
            "All its nodes are in `labels` too, so the figures would be too good. Keep each node "
            "in one of the files, or give only `labels`, which are then split.",
        )
    warn(f"Left out {count:,} of the {len(test.ids):,} nodes of `test_labels`, which `labels` has.")
    return only(test, rows), {"seen_labels": float(count)}
