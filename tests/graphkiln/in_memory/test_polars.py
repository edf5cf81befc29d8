import numpy as np
import polars as pl
import pytest

import graphkiln

RING = [(node, (node + 1) % 50) for node in range(50)]


@pytest.mark.filterwarnings("error::polars.exceptions.PerformanceWarning")
@pytest.mark.parametrize("as_given", [pl.DataFrame.lazy, pl.DataFrame.clone])
def test_polars_frames_are_inputs(as_given):
    edges = pl.DataFrame(RING, ["source", "target"], orient="row").cast({"target": pl.String})
    features = pl.DataFrame({"id": range(50), "size": np.arange(50.0) ** 2, "odd": [*"ab" * 25]})
    labels = pl.DataFrame({"node": range(50), "label": [*"x" * 25, *"y" * 25]})
    given = {"features": features.cast({"odd": pl.Categorical}), "labels": labels, "edges": edges}
    results = [
        graphkiln.embed(
            form(given["edges"]),
            features=form(given["features"]),
            evaluate={"labels": form(given["labels"])},
            resources={"device": "cpu"},
            progress=False,
        )
        for form in (as_given, pl.DataFrame.to_pandas)
    ]
    assert results[0].metrics == results[1].metrics
    assert np.allclose(results[0][range(50)], results[1][range(50)], atol=1e-5)
