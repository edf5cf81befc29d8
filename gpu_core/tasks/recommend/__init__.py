"""Vectors of users and items, whose dot product ranks a user's items.

`als` is implicit alternating least squares (Hu et al. 2008), weighted as in Rendle et al. 2022.
`mf` is matrix factorization with a sampled softmax over cosines (Wu et al. 2024).
"""

from gpu_core.tasks.recommend.defaults import choose_defaults
from gpu_core.tasks.recommend.footprint import declare
from gpu_core.tasks.recommend.params import AlsParams, MfParams
from gpu_core.tasks.recommend.tuning import TUNING
from gpu_core.tasks.task import Model, Task

TASK = Task(
    models={
        "als": Model(AlsParams, "Recommendations by alternating least squares. The quicker one."),
        "mf": Model(MfParams, "Recommendations by a softmax over cosines. Often the better one."),
    },
    dataset_kinds=("interactions",),
    defaults=choose_defaults,
    footprint=declare,
    runner="gpu_core.tasks.recommend.runner:RecommendRunner",
    scorer="gpu_core.tasks.recommend.scorer:RecommendScorer",
    tuning=TUNING,
    continued_params=("unobserved_weight", "regularization", "temperature", "popularity"),
)
