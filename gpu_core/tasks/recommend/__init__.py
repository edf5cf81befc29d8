"""Vectors of users and items, whose dot product ranks a user's items.

`als` is implicit alternating least squares (Hu et al. 2008), weighted as in Rendle et al. 2022.
`mf` is matrix factorization with a sampled softmax over cosines (Wu et al. 2024).
`two_tower` has that loss, and makes a user's vector from their items.
"""

from functools import partial

from gpu_core.tasks.recommend.als.footprint import declare as declare_als
from gpu_core.tasks.recommend.config import (
    AlsParams,
    MfParams,
    als_defaults,
    als_refit,
    als_space,
    mf_defaults,
    mf_space,
    tuning_of,
)
from gpu_core.tasks.recommend.footprint import with_evaluation
from gpu_core.tasks.recommend.mf.footprint import declare as declare_mf
from gpu_core.tasks.recommend.two_tower.config import TwoTowerParams, choose_defaults, search_space
from gpu_core.tasks.recommend.two_tower.footprint import declare as declare_towers
from gpu_core.tasks.task import EMBEDDINGS, INTERACTIONS, ModelEntry, Task

_UNUSED = ("evaluate.labels", "evaluate.test_labels", "evaluate.train_share", "evaluate.patience")
_ARTIFACTS = (*EMBEDDINGS, "users.parquet", *INTERACTIONS)
_VECTORS = ("embeddings.parquet", "users.parquet")
_TOWERS = ("inputs.parquet", "content.json", "content.npy")

ALS = Task(
    models={"als": ModelEntry(AlsParams, "Recommendations by alternating least squares, quickly.")},
    dataset_kinds=("interactions",),
    defaults=als_defaults,
    footprint=partial(with_evaluation, declare_als),
    runner="gpu_core.tasks.recommend.train:RecommendRunner",
    scorer="gpu_core.tasks.recommend.score:AlsScorer",
    artifacts=_ARTIFACTS,
    warm_start_artifacts=_VECTORS,
    link_artifacts=("users.parquet",),
    unused=(*_UNUSED, "optimizer", "resources.devices"),
    tuning=tuning_of(als_space),
    refit=als_refit,
    continued_params=("unobserved_weight", "regularization"),
)
MF = Task(
    models={
        "mf": ModelEntry(MfParams, "Recommendations by a softmax over cosines. Best without times.")
    },
    dataset_kinds=("interactions",),
    defaults=mf_defaults,
    footprint=partial(with_evaluation, declare_mf),
    runner="gpu_core.tasks.recommend.train:RecommendRunner",
    scorer="gpu_core.tasks.recommend.score:MfScorer",
    artifacts=_ARTIFACTS,
    warm_start_artifacts=_VECTORS,
    link_artifacts=("users.parquet",),
    unused=_UNUSED,
    quicker="use the `model` als",
    trains_on_workers=True,
    tuning=tuning_of(mf_space),
    continued_params=("temperature", "popularity"),
)
TWO_TOWER = Task(
    models={
        "two_tower": ModelEntry(
            TwoTowerParams, "What comes next, from users' latest items and items' features."
        )
    },
    dataset_kinds=("interactions",),
    defaults=choose_defaults,
    footprint=partial(with_evaluation, declare_towers),
    runner="gpu_core.tasks.recommend.two_tower.runner:TwoTowerRunner",
    scorer="gpu_core.tasks.recommend.two_tower.score:TwoTowerScorer",
    artifacts=(*_ARTIFACTS, *_TOWERS),
    warm_start_artifacts=(*_VECTORS, *_TOWERS),
    link_artifacts=("users.parquet",),
    takes_features=True,
    unused=(*_UNUSED, "resources.devices"),
    partitions_are_exact=True,
    quicker="use the `model` als",
    tuning=tuning_of(search_space),
    inherited_params=("ordered", "scaling"),
    continued_params=("temperature", "dropout"),
)
