"""What a task tells the catalog about itself."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from gpu_core.planning.footprint import Footprint, PlanChoices
from gpu_core.spec.config import Config, request_type
from gpu_core.spec.counts import Counts
from gpu_core.spec.fields import Section
from gpu_core.spec.spec import Space, Spec

MAX_VALIDATION_EDGES = 10_000
REFIT_LENGTH = 0.4
"""The length of the run that finishes training on all rows, as a share of the one before it."""


VECTORS = ("embeddings.parquet", "embeddings.npy")
"""The artifacts that let a job stand for a dataset."""

EMBEDDINGS = (*VECTORS, "ids.json")
PREDICTIONS = "predictions.parquet"
LABELS = (PREDICTIONS, "classifier.parquet")
"""What a model of a graph makes of `evaluate.labels`."""

INDEX, NEIGHBOR_INDEX = "index.faiss", "neighbor_index.faiss"
"""The artifacts that `index` adds, whatever `outputs` say."""

LINK_RANKER = "link_ranker.json"
GRAPH = ("edge_offsets.npy", "edge_targets.npy", "edge_weights.npy")
RANKED_GRAPH = (*GRAPH, LINK_RANKER)
"""The artifacts of a model that predicts a graph's links. Its jobs fit a link ranker."""

INTERACTIONS = (
    *(f"seen_{name}.npy" for name in ("offsets", "items", "weights", "unliked")),
    *(f"event_{name}.npy" for name in ("offsets", "items", "times", "weights")),
)


class ModelEntry(NamedTuple):
    """A model as the catalog lists it."""

    resolved_params: type[Section]
    """The type of its `params` in a `Config`. A field without a default is chosen from the data."""
    summary: str

    @property
    def params(self) -> type[Section]:
        """The type of its `params` in a request."""
        return request_type(self.resolved_params)


class Tuning(NamedTuple):
    """What `tune` does by default. The task's runner must be a `TunableRunner`."""

    space: Callable[[Config[Any], Counts], Space]
    """The values to search, around those of the default run."""

    trials: int
    label_metrics: tuple[str, ...] = ()
    """The metrics that need `evaluate.labels`. With labels, the first is the default."""

    link_metrics: tuple[str, ...] = ()
    """The metrics that are measured on `evaluate.valid`, or else on a part of the dataset."""

    other_metrics: tuple[str, ...] = ()


@dataclass(frozen=True)
class Task:
    """A family of models that share their code.

    The API and the command line import this, so what needs NumPy, Numba or CuPy is only named,
    as `module:class`, and loaded when it is used.
    """

    models: Mapping[str, ModelEntry]
    dataset_kinds: tuple[str, ...]
    """What it runs on; the first is the usual kind."""

    defaults: Callable[[Spec, Counts], dict[str, Any]]
    """Values for the fields left out. Without `dim`, `epochs` or `optimizer`, it has none.

    Raises SpecError for a spec that the task cannot run.
    """

    footprint: Callable[[Config[Any], Counts, PlanChoices], Footprint]
    runner: str
    """A `Runner`, from `tasks/runner.py`."""

    scorer: str = "gpu_core.results.scorer:Scorer"
    """How queries compare its vectors."""

    artifacts: tuple[str, ...] = EMBEDDINGS
    """The artifacts that its runner can write."""

    warm_start_artifacts: tuple[str, ...] = ("embeddings.parquet",)
    link_artifacts: tuple[str, ...] = ()
    """The artifacts that scoring links needs, beside the embeddings."""

    takes_features: bool = False
    queries_its_source: bool = False
    """Given a job as its dataset, it gets that job's results and training set, not just vectors."""

    unused: tuple[str, ...] = ()
    """Fields and sections of a spec that it refuses or ignores, and that forms leave out."""

    trains_on_workers: bool = False
    """Whether `resources.workers` can share a job. Its tables must be partitioned by the solver."""

    partitions_are_exact: bool = False
    """Whether partitions change no result and cost little, so that any number is practical."""

    quicker: str | None = None
    """Advice for a job that runs long, beside what suits any task."""

    tuning: Tuning | None = None
    refit: Callable[[Config[Any]], dict[str, Any]] = lambda _: {}
    """The fields, by dotted paths, of the short warm start that finishes a run on all rows after
    its `holdout`. Without any, the second run starts anew.
    """

    inherited_params: tuple[str, ...] = ()
    """The params without which its vectors cannot be read, and which a warm start keeps."""

    continued_params: tuple[str, ...] = ()
    """The params that a warm start of the same model keeps, unless it sets one of them.

    Their defaults follow the dataset, and a change would move every vector.
    """

    interchangeable: Callable[[Any, Any], bool] = lambda *_: False
    """Whether two of its models, given their params, can start from each other's vectors."""

    @property
    def all_artifacts(self) -> tuple[str, ...]:
        return (*self.artifacts, *(["trials.parquet"] if self.tuning else []), "manifest.json")

    @property
    def takes_edges(self) -> bool:
        """Whether it trains on a graph. It then takes triples as undirected edges."""
        return "graph" in self.dataset_kinds

    def counts_as_trained(self, counts: Counts) -> Counts:
        """A dataset's counts once the task has it. As edges, triples keep their `relations`."""
        is_converted = counts.relations and self.takes_edges
        return counts.model_copy(update={"directed": False}) if is_converted else counts

    @property
    def makes_vectors(self) -> bool:
        return VECTORS[0] in self.artifacts
