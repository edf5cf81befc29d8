"""A worker saves a job's vectors while they are evaluated."""

import pytest

from gpu_core.job.fit import Attempt, fit
from gpu_core.job.inputs import Inputs
from gpu_core.job.spec import TrainingSpec
from gpu_core.results.artifacts import Saving
from tests.gpu_core.graphs import communities, community_labels
from tests.gpu_core.tasks.knowledge.triples import random_triples, towns
from tests.gpu_core.tasks.recommend.tastes import shop

HOLDOUT = {"evaluate": {"holdout": 0.2}}
JOBS = {
    "deepwalk": ({"dataset": communities(), "labels": community_labels()}, HOLDOUT),
    "line": ({"dataset": communities()}, {"outputs": ["embeddings.parquet"]}),
    "distmult": ({"dataset": towns(), "valid": random_triples(72, 2, 50)}, {}),
    "als": ({"dataset": shop()}, HOLDOUT),
}


@pytest.mark.parametrize("name", JOBS)
def test_files_that_were_begun_early_are_those_of_the_finished_model(name, device_name, tmp_path):
    inputs, fields = JOBS[name]
    spec, saving = TrainingSpec(model=name, dim=8, epochs=4, **fields), Saving(tmp_path / "early")
    model = fit(spec, Inputs.of(inputs), device_name, attempt=Attempt(saving=saving))
    assert model.save(saving) == model.save(tmp_path / "late")
    early, late = (
        {path.name: path.read_bytes() for path in (tmp_path / folder).iterdir()}
        for folder in ("early", "late")
    )
    assert "embeddings.parquet" in early
    assert early == late
