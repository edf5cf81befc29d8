import pytest
from pydantic import ValidationError

from gpu_core.catalog import MODELS
from gpu_core.job.plan import plan, resolve
from gpu_core.job.spec import TrainingSpec
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import SpecError
from tests.gpu_core.graphs import required_by

COUNTS = Counts(nodes=20_000, edges=200_000, relations=200, users=10_000)


def searched(model="deepwalk", tune=None, **fields):
    """As the service does it: stored once before the dataset is counted, and once after."""
    spec = TrainingSpec(model=model, tune=tune or {}, **fields)
    for _ in range(2):
        spec = resolve(TrainingSpec.model_validate_json(spec.model_dump_json()), COUNTS)
    return spec.tune


@pytest.mark.parametrize("model", [model for model in MODELS if model != "topk"])
def test_every_model_has_a_space_of_its_own(model):
    tune = searched(model, **required_by(model))
    assert tune.space
    assert (tune.trials > 10, tune.seconds) == (True, 600)


def test_a_field_that_the_spec_sets_is_not_searched():
    assert {"params.p", "params.q", "params.window"} < searched("node2vec").space.keys()
    given = {"params": {"p": 1, "window": 3}}  # `p` at its default
    assert not {"params.p", "params.window"} & searched("node2vec", **given).space.keys()
    space = {"params.p": [0.5, 2], "params.q": ["0.5", 0.5, 2], "dim": [8, 16]}
    assert searched("node2vec", {"space": space}, dim=8, **given).space == {"params.q": [0.5, 2]}


def test_the_budget_and_the_metric_follow_from_what_is_given():
    assert searched(tune={"trials": 7}).seconds is None
    assert searched(deterministic=True).seconds is None
    assert searched(tune={"seconds": 5}).trials == 1000
    assert searched().metric == "mrr"
    assert searched(evaluate={"labels": "ds"}).metric == "micro_f1"
    assert searched("largevis", evaluate={"labels": "ds"}).metric == "knn_accuracy"


@pytest.mark.parametrize(
    ("fields", "field", "message"),
    [
        ({"tune": {"metric": "micro_f1"}}, "tune.metric", "needs `evaluate.labels`"),
        ({"tune": {"metric": "loss"}}, "tune.metric", "This job has mrr, hits_at_10, auc"),
        ({"tune": {"space": {"seed": [1, 2]}}}, "tune.space.seed", "params.window"),
        (
            {"tune": {"space": {"params.window": [1, 99]}}},
            "tune.space.params.window",
            "99 will not",
        ),
        ({"tune": {"space": {"dim": {"low": 2.5, "high": 9}}}}, "tune.space.dim", "2.5 will not"),
        ({"tune": {"space": {"dim": [8]}}, "dim": 8}, "tune.space", "sets every field"),
        ({"epochs": 0, "init_from": {"job": "j"}}, "tune", "trains nothing"),
    ],
)
def test_a_search_that_cannot_run_names_its_field(fields, field, message):
    with pytest.raises(SpecError, match=message) as caught:
        searched(**fields)
    assert caught.value.field == field


@pytest.mark.parametrize("bounds", [{"low": 2, "high": 1}, {"low": 0, "high": 1, "log": True}, []])
def test_an_empty_dimension_is_refused(bounds):
    with pytest.raises(ValidationError):
        TrainingSpec(model="line", tune={"space": {"optimizer.lr": bounds}})


@pytest.mark.parametrize("kind", ["cpu", "cuda"])
def test_the_plan_covers_the_largest_trial(kind):
    space = {"dim": {"low": 16, "high": 600}, "optimizer.name": ["sgd", "adam", "adagrad"]}
    tuned = plan(TrainingSpec(model="line", tune={"space": space}), COUNTS, kind)
    largest = plan(TrainingSpec(model="line", dim=600, optimizer={"name": "adam"}), COUNTS, kind)
    assert tuned.buffers == largest.buffers
    assert tuned.host_bytes > largest.host_bytes
