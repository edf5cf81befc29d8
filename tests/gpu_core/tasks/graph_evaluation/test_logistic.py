import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from gpu_core.tasks.graph_evaluation.logistic import fit_logistic


@pytest.mark.parametrize(("count", "width"), [(3, 5), (70, 131), (4001, 9)])
def test_the_weights_are_those_of_scikit_learn(count, width):
    rng = np.random.default_rng(0)
    features = rng.normal(0.3, 1, (count, width)) / width**0.5
    separable, rare = features[:, 0] > np.median(features[:, 0]), np.arange(count) == 1
    truth = np.array([separable, rare, separable ^ (rng.random(count) < 0.2), ~rare])
    for has in truth:
        weights, strengths = np.zeros(width, np.float32), np.full(count, 10, np.float32)
        fit_logistic(features.astype(np.float32), has, strengths, weights, 0.01)
        peer = LogisticRegression(C=10, fit_intercept=False, solver="newton-cg", tol=1e-10)
        assert np.linalg.norm(weights - peer.fit(features, has).coef_) < 0.01
