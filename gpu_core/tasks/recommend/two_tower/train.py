"""A run of `two_tower`: its set-up, and its tables' way from and to exported vectors."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from gpu_core.data.datasets import Interactions
from gpu_core.engine.context import TaskContext
from gpu_core.engine.contrastive.batches import Pacing
from gpu_core.engine.optimizers.state import LR_SCALE
from gpu_core.engine.stepper import TrainingSetup
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.engine.training import train
from gpu_core.engine.workspace import Workspace
from gpu_core.ops.sparse.product import column_sizes
from gpu_core.planning.footprint import Footprint
from gpu_core.results.artifacts import Export, Writer
from gpu_core.results.files import writer_of
from gpu_core.results.warm_start import WarmStart
from gpu_core.spec.config import Config
from gpu_core.tasks.recommend.factors import Trained
from gpu_core.tasks.recommend.recency import pair_weights
from gpu_core.tasks.recommend.two_tower.config import TwoTowerParams
from gpu_core.tasks.recommend.two_tower.content import ItemFeatures, TrainedFeatures
from gpu_core.tasks.recommend.two_tower.footprint import (
    FEATURES,
    ITEMS,
    TowerInputs,
    loss_term,
)
from gpu_core.tasks.recommend.two_tower.histories import Histories, with_last
from gpu_core.tasks.recommend.two_tower.kernels import TowerConfig
from gpu_core.tasks.recommend.two_tower.score import (
    CONTENT_FILE,
    INPUTS,
    SCALING_FILE,
    SavedScaling,
)
from gpu_core.tasks.recommend.two_tower.stepper import Schedule, TowerStepper
from gpu_core.tasks.recommend.two_tower.stream import stream_of
from gpu_core.tasks.recommend.two_tower.vectors import item_vectors, user_vectors

_ENTRIES_OF_AN_EVENT = 32
"""So many entries of the features take about as long to multiply as an event takes to train."""

_FEWEST_CONTENT_UPDATES = 200
_FEWEST_STEPS = 12  # on a GPU, recording a step takes as long as training ten batches


class TowerRun:
    def __init__(
        self,
        spec: Config[TwoTowerParams],
        dataset: Interactions,
        features: ItemFeatures | None,
        warm: WarmStart | None,
    ) -> None:
        self._spec, self._dataset, self._features, self._warm = spec, dataset, features, warm
        self._histories = Histories.of(dataset, spec.params.ordered)
        self._sides = 1 + spec.params.ordered
        self._counts = column_sizes(self._histories.items, len(dataset.ids))
        self._items = np.argsort(-self._counts, kind="stable")[: np.count_nonzero(self._counts)]
        """The items that have events, from the busiest on. That is the order of the tables."""

        self._trained_features = features and TrainedFeatures(features, self._items)

    def train(self, context: TaskContext) -> Trained:
        with Workspace(context, self._counts) as workspace:
            set_up = partial(self._set_up, workspace.footprint)
            samples = train(self._spec, workspace, set_up, self._initialize if self._warm else None)
        inputs, items, content = self._item_vectors(workspace.tables)
        users, outputs = map(HostTable.of, (self._user_vectors(inputs), items))
        exports = (Export(INPUTS, self._dataset.ids, {"vector": HostTable.of(inputs)}),)
        files: dict[str, Writer | np.ndarray] = {}
        if self._features and content is not None:
            text = SavedScaling(scaling=self._features.scaling).model_dump_json()
            files = {SCALING_FILE: writer_of(text.encode()), CONTENT_FILE: content}
        return Trained(users, outputs, samples, workspace.buffers[0].work.search, exports, files)

    def _set_up(self, footprint: Footprint) -> TrainingSetup:
        spec, params, tables = self._spec, self._spec.params, footprint.tables
        loss, piece = loss_term(spec)
        present = self._features.present if self._features else np.zeros(len(self._counts), bool)
        stream = stream_of(spec, self._dataset, self._items, self._counts, present)
        inputs = TowerInputs(stream, None, None)
        is_frozen = bool(self._warm and self._warm.freeze)
        lr_scales = {table.name: np.ones(table.rows, np.float32) for table in tables[::2]}
        if self._warm:
            own = self._warm.lr_scales(self._warm.nodes)[self._items].repeat(self._sides)
            lr_scales[ITEMS][: len(own)] = own

        batches = len(self._histories.items) / loss.shape.all_queries
        choices = replace(footprint.choices, partitions=1)
        pacing = Pacing.of(spec.epochs, batches, choices, spec.seed, _FEWEST_STEPS)
        period = 1
        if features := self._trained_features:
            _, content, rows = tables
            offsets = np.pad(features.rows.offsets, (0, content.rows - len(self._items)), "edge")
            transposed = features.transposed(rows.rows, content.resident_rows)
            inputs = TowerInputs(stream, features.rows._replace(offsets=offsets), transposed)
            lr_scales[FEATURES] *= not is_frozen
            cost = (offsets[-1] + content.rows) / (_ENTRIES_OF_AN_EVENT * loss.shape.all_queries)
            period = int(min(cost, batches * spec.epochs / _FEWEST_CONTENT_UPDATES))
        if period > 1:
            pacing = pacing._replace(steps_per_block=math.ceil(batches * pacing.share / period))
        config = TowerConfig(
            loss, piece, self._sides, bool(features), params.temperature, params.dropout
        )
        return TrainingSetup(
            inputs=inputs,
            fixed_columns={name: {LR_SCALE: scales} for name, scales in lr_scales.items()},
            nonempty_blocks=np.ones((1, 1), bool),
            sweeps=pacing.sweeps,
            steps_per_block=pacing.steps_per_block,
            stepper=partial(TowerStepper, config, Schedule(pacing, spec.optimizer, period <= 1)),
            diverged_loss=math.inf,  # cosines are bounded
            unlearned_loss=0.99 * math.log(len(self._items)),
        )

    def _own_rows(self, tables: Tables) -> np.ndarray:
        """A view, as [items with events, sides, dim - 1]."""
        values = tables[ITEMS].values[: len(self._items) * self._sides]
        return values.reshape(len(self._items), self._sides, -1)[..., : self._spec.dim - 1]

    def _earlier_vectors(self) -> tuple[np.ndarray, np.ndarray]:
        """The inputs and the embeddings of a warm start, with zeros for new items."""
        assert self._warm
        inputs, outputs = np.zeros((2, len(self._counts), self._spec.dim), np.float32)
        self._warm.nodes.copy(INPUTS, HostTable.of(inputs))
        self._warm.nodes.copy("embeddings", HostTable.of(outputs))
        return inputs, outputs

    def _initialize(self, tables: Tables) -> None:
        """An old item starts where it was, and a new one at its content."""
        assert self._warm
        own, items = self._own_rows(tables), self._items
        inputs, outputs = (each[items] for each in self._earlier_vectors())
        known = self._warm.nodes.known[items]
        own[known, 0] = (with_last(outputs, 0)[:, :-1] * inputs[:, -1:])[known]
        own[known, -1] = inputs[known, :-1]
        if (features := self._features) and (trained := self._trained_features):
            assert features.earlier is not None
            rows = features.earlier[trained.columns] / trained.scale
            tables[FEATURES].values[: len(rows), : rows.shape[1]] = rows
            content = features.content(features.earlier)[items]
            own[known] -= content[known, None]
            own[~known & content.any(axis=1)] = 0

    def _item_vectors(self, tables: Tables) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The inputs and the embeddings, and the features' rows."""
        spec, rows, is_placed = self._spec, None, self._counts > 0
        if (features := self._features) and (trained := self._trained_features):
            rows = np.zeros((features.matrix.shape[1], spec.dim - 1), np.float32)
            if features.earlier is not None:
                rows[:] = features.earlier
            rows[trained.columns] = tables[FEATURES][: len(trained.columns)] * trained.scale
            inputs = features.content(np.pad(rows, ((0, 0), (0, 1))))
            is_placed |= features.present
        else:
            inputs = np.zeros((len(self._counts), spec.dim), np.float32)
        outputs = item_vectors(inputs, tables[ITEMS].values, self._sides, self._items)
        if warm := self._warm:
            is_kept = warm.nodes.known & (~is_placed | (warm.freeze or not spec.epochs))
            for new, old in zip((inputs, outputs), self._earlier_vectors(), strict=True):
                new[is_kept] = old[is_kept]
        return inputs, outputs, rows

    def _user_vectors(self, inputs: np.ndarray) -> np.ndarray:
        params, weights = self._spec.params, np.empty(0, np.float32)
        if params.half_life and not params.ordered:
            weights = pair_weights(self._dataset, params.half_life)
        return user_vectors(inputs, self._histories, weights)
