"""The job spec. A field that is None is chosen from the dataset by `job.plan.resolve`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from gpu_core.spec.fields import Section, Size
from gpu_core.spec.requirements import Requirement
from gpu_core.spec.times import time_of

MAX_TRIALS = 1000

Value = bool | int | float | str

Preset = Literal["fast", "default", "best"]
OptimizerName = Literal["sgd", "momentum", "adagrad", "row_adagrad", "rmsprop", "adam"]
Schedule = Literal["linear", "warmup", "constant"]
DeviceKind = Literal["cuda", "cpu"]

PRESET_LENGTHS: dict[Preset, float] = {"fast": 0.3, "default": 1, "best": 4}

SPLITS = ("valid", "test")
"""The fields of `evaluate` whose datasets are of the same kind as the job's. Others hold labels."""

MAX_DIM = 4096
MAX_EPOCHS = 10**9
MAX_PARTITIONS = 1024
MAX_WORKERS = 64

INPUT_PATHS = {
    "features": "features",
    "init_from": "init_from.job",
    **{name: f"evaluate.{name}" for name in ("labels", "test_labels", "valid", "test")},
}
"""The inputs of a job beside its dataset, and the fields of a spec that name them."""


class Range(Section):
    """Whole numbers for a field that takes only those."""

    low: float
    high: float
    log: bool = False
    """Try each order of magnitude equally often."""

    @model_validator(mode="after")
    def _ascends(self) -> Self:
        if self.low >= self.high:
            raise ValueError("`low` must be below `high`. For a single value, set the field itself")
        if self.log and self.low <= 0:
            raise ValueError("With `log`, `low` must be above 0")
        return self


Dimension = Annotated[list[Value], Field(min_length=1, max_length=32)] | Range
Space = dict[str, Dimension]


class TuneSpec(Section):
    trials: int | None = Field(None, ge=1, le=MAX_TRIALS)
    """How many settings to try, the defaults included."""

    seconds: float | None = Field(None, gt=0, le=1e9)
    """No trial starts after this long. Without `trials`, 600."""

    metric: str | None = Field(None, max_length=100)
    """What is maximised on validation data, such as `micro_f1` or `mrr`."""

    space: Space | None = Field(None, max_length=16)
    """A list or a range for each field, such as `params.window`. Left out, the model's own.

    A field that the spec sets is not searched.
    """


class OptimizerSpec(Section):
    name: OptimizerName | None = None
    lr: float | None = Field(None, gt=0)
    """Learning rate at the start of training."""

    schedule: Schedule | None = None
    """`linear` lowers the rate to zero over the run. `warmup` first raises it from zero."""


class EvaluateSpec(Section):
    labels: str | None = None
    """A `labels` dataset for node classification."""

    train_share: float = Field(0.2, gt=0, lt=1)
    """Share of the labelled nodes that the classifier learns from."""

    test_labels: str | None = None
    """With these, the classifier learns from all of `labels`, and is scored on these."""

    valid: str | None = None
    """Rows of the same kind as the dataset's, whose metrics begin with `valid_`.

    Triples are also ranked 20 times during training, and the best vectors are kept.
    """

    patience: int = Field(5, ge=1, le=20)
    """Training stops once this many validations in a row bring no gain."""

    test: str | None = None
    """Rows of the same kind as the dataset's, which are ranked after training."""

    holdout: float | None = Field(None, gt=0, le=0.5)
    """Share of the dataset's rows that is kept out of training, and ranked afterwards."""

    after: str | None = Field(None, max_length=50)
    """Keep the events from this date on out of training, or the last span, such as `30d`.

    It takes the place of `holdout` for interactions that have times.
    """

    refit: bool = True
    """Once `holdout` or `after` has been measured, finish training on all rows."""

    @field_validator("after")
    @classmethod
    def _date_or_span(cls, text: str | None) -> str | None:
        if text is not None:
            time_of(text, 0)
        return text

    @property
    def holds_out(self) -> bool:
        """Whether some of the dataset's own rows are scored. That split is called `holdout`."""
        return bool(self.holdout or self.after)

    def field_of(self, split: str) -> str:
        """The field that asks for a split, for messages."""
        return "after" if split == "holdout" and self.after else split

    @property
    def share_learned_from(self) -> float:
        """The share of `labels` that the classifier learns from."""
        return 1 if self.test_labels else self.train_share

    def datasets(self) -> dict[str, str]:
        """The id of each dataset named here, by field."""
        named = self.model_dump(include={"labels", "test_labels", "valid", "test"})
        return {field: id_ for field, id_ in named.items() if id_ is not None}


class ResourcesSpec(Section):
    device: Literal["auto", "cuda", "cpu"] = "auto"
    devices: int = Field(1, ge=1, le=64)
    workers: int = Field(1, ge=1, le=MAX_WORKERS)
    """How many workers train the job together, each with one device and a share of the tables."""

    memory_limit: Size | None = Field(None, gt=0, le=2**60)
    """Bound on the job's buffers on each device: bytes, or text such as `8GiB`."""

    partitions: int | None = Field(None, ge=1, le=MAX_PARTITIONS)
    """Left out, the fewest that fit."""

    compress: bool = False
    """Exchange changes to global tables between devices or workers as 16-bit numbers."""


class InitFromSpec(Section):
    job: str
    """A job that has succeeded. Rows are matched by id; new ones start from their neighbours."""

    freeze: bool = False
    """Train only the new rows, so that the old vectors stay exactly as they are."""

    drop_missing: bool = False
    """Allow it to lose most of that job's rows, because the dataset lacks them."""


class Spec(Section):
    """A request for a job. `config.py` has the form that it takes once nothing is left out."""

    model: str
    name: str | None = Field(None, max_length=200)
    preset: Preset = "default"
    dim: int | None = Field(None, ge=2, le=MAX_DIM)
    """Real numbers in each vector."""

    features: str | Annotated[list[str], Field(min_length=1, max_length=100)] | None = None
    """The nodes' or items' features: a `vectors` dataset, or a job that has succeeded.

    For a typed graph it may be a list of datasets, one for each type that has features.
    """

    init_from: InitFromSpec | None = None
    epochs: float | None = Field(None, ge=0, le=MAX_EPOCHS)
    """An epoch is as many positive samples as the dataset has edges.

    With 0, a job that has `init_from` only evaluates.
    """

    seed: int = Field(1, ge=0, lt=2**63)
    deterministic: bool = False
    """The same spec, plan and kind of device then give identical bytes. It takes longer."""

    priority: int = Field(0, ge=-1000, le=1000)
    """Higher runs sooner."""

    max_seconds: float | None = Field(None, gt=0, le=1e9)
    checkpoint_seconds: float = Field(60, gt=0, le=1e9)
    params: Any
    optimizer: OptimizerSpec = OptimizerSpec()
    evaluate: EvaluateSpec = EvaluateSpec()
    resources: ResourcesSpec = ResourcesSpec()
    index: bool = False
    """Also write an approximate index, which makes queries among many vectors far quicker."""

    outputs: list[Annotated[str, Field(max_length=100)]] | None = Field(None, max_length=100)
    """The artifacts to write beside manifest.json, such as embeddings.parquet. Left out, all."""

    tune: TuneSpec | None = None
    """Search for better settings on validation data, and then train with the best."""

    require: list[Annotated[str, Field(max_length=200)]] | None = Field(None, max_length=20)
    """Bounds on metrics, such as `auc>=0.8`, `mrr>baseline` or `mrr>=0.9*@shop`.

    A job that misses one still succeeds, but no alias can point at it.
    """

    def inputs(self) -> dict[str, str]:
        """The id in each field of `INPUT_PATHS` that is set, with `feature_inputs` for theirs."""
        earlier = self.init_from.job if self.init_from else None
        named = {**self.feature_inputs(), "init_from": earlier, **self.evaluate.datasets()}
        return {name: id_ for name, id_ in named.items() if id_ is not None}

    def feature_inputs(self) -> dict[str, str]:
        """The ids in `features`, by their paths. Those of several are `features.0` and so on."""
        ids = [self.features] if isinstance(self.features, str) else self.features or []
        return {"features" + f".{place}" * (len(ids) > 1): id_ for place, id_ in enumerate(ids)}

    @property
    def refits(self) -> bool:
        """Whether a second run follows the one that held-out rows are measured on."""
        return self.evaluate.holds_out and self.evaluate.refit

    @field_validator("require")
    @classmethod
    def _well_formed(cls, texts: list[str] | None) -> list[str] | None:
        for text in texts or ():
            Requirement.parse(text)
        return texts

    @field_validator("epochs")
    @classmethod
    def _something_to_evaluate(cls, epochs: float | None, info: ValidationInfo) -> float | None:
        if epochs == 0 and info.data.get("init_from", True) is None:
            raise ValueError("0 would leave the vectors random. Raise it, or give `init_from`")
        return epochs
