"""Running a knowledge-graph model: its set-up for the solver, and its warm start.

In a warm start, a new entity begins where its triples predict it.
"""

import math
from functools import partial
from typing import cast

import numpy as np
import pyarrow as pa

from gpu_core.data.datasets import Triples
from gpu_core.engine.context import TaskContext
from gpu_core.engine.contrastive.batches import Batches, Buckets, Pacing
from gpu_core.engine.contrastive.cpu import add_rows
from gpu_core.engine.optimizers.state import LR_SCALE
from gpu_core.engine.stepper import EarlyStopping, TrainingSetup
from gpu_core.engine.tables import HostTable, Tables
from gpu_core.engine.training import train
from gpu_core.engine.workspace import FixedColumns, Workspace
from gpu_core.ops.comparison import Comparison
from gpu_core.results.artifacts import Export
from gpu_core.results.files import MemoryFiles
from gpu_core.results.model import Model
from gpu_core.results.warm_start import MOST_HOPS, WarmStart
from gpu_core.spec.config import Config
from gpu_core.tasks.knowledge.cpu import degrees_of
from gpu_core.tasks.knowledge.evaluate import Ranker, TripleEvaluator, both_ways, with_inverses
from gpu_core.tasks.knowledge.footprint import (
    ENTITIES,
    ENTITY_COLUMNS,
    RELATIONS,
    KgeConfig,
    KnowledgeInputs,
    make_config,
)
from gpu_core.tasks.knowledge.model import KnowledgeParams
from gpu_core.tasks.knowledge.score import TripleScorer
from gpu_core.tasks.knowledge.step import KnowledgeStepper
from gpu_core.tasks.knowledge.weights import WeightedDraws
from gpu_core.tasks.runner import Outputs, TaskData, TinyJob

_MEASURED_ENTITIES = 1000


class KnowledgeRunner:
    def __init__(self, spec: Config[KnowledgeParams], data: TaskData) -> None:
        assert isinstance(data.dataset, Triples)
        self._spec, self._data, self._training = spec, data, data.dataset

    def tiny_job(self) -> TinyJob:
        ids = pa.nulls(2, pa.large_string())
        triples = Triples(ids, ids[:1], np.array([[0, 0, 1]], np.int32))
        return TinyJob(triples, {"batch_size": 2, "negatives": 2})

    def run(self, context: TaskContext) -> Outputs:
        spec, data, training, warm = self._spec, self._data, self._training, self._data.warm_start
        whole = cast(Triples, data.whole or training)
        config = make_config(spec, whole.counts, context.footprint.choices)
        initialize = partial(start_warm, warm, training, config) if warm else None
        with Workspace(context, degrees_of(training)) as workspace:
            ranker = partial(Ranker, workspace.devices[0], workspace.buffers[0].work, config)
            evaluator = TripleEvaluator(spec, data, ranker, partial(self._model, config), workspace)
            stopping = evaluator.early_stopping
            setup = partial(set_up, spec, whole, training, config, workspace, warm, stopping)
            samples = train(spec, workspace, setup, initialize)
        model = self._model(config, workspace.tables)
        validation_scores = partial(evaluator.validation_scores, model)
        return Outputs(
            model, evaluator.evaluations(model), samples, validation_scores, evaluator.reports
        )

    def _model(self, config: KgeConfig, tables: Tables) -> Model:
        forward, inverse = map(HostTable.of, np.vsplit(with_inverses(tables[RELATIONS], config), 2))
        relations = {"vector": forward, "inverse_vector": inverse}
        exports = [
            Export("embeddings", self._training.ids, {"vector": tables[ENTITIES]}),
            Export("relations", self._training.relation_ids, relations),
        ]
        return self._data.model(self._spec, TripleScorer, MemoryFiles(exports))


def set_up(
    spec: Config[KnowledgeParams],
    whole: Triples,
    training: Triples,
    config: KgeConfig,
    workspace: Workspace,
    warm_start: WarmStart | None,
    early_stopping: EarlyStopping | None,
) -> TrainingSetup:
    """`training` is `whole` without what is held out."""
    choices, assignment = workspace.footprint.choices, workspace.assignment
    draws = WeightedDraws(training, workspace, spec.seed) if whole.counts.weighted else None
    buckets = Buckets(draws.drawn(0) if draws else training.triples, assignment)
    samples = 2 * len(training.triples)
    passes = spec.epochs * len(whole.triples) * (1 + config.reciprocal) / samples
    pacing = Pacing.of(passes, samples / config.entity_scores.all_queries, choices, spec.seed)
    batches = Batches(config.entity_scores, buckets, pacing, spec.optimizer)

    entities, relations = np.ones(len(whole.ids), np.float32), np.ones(config.relations, np.float32)
    if warm_start:
        entities = warm_start.lr_scales(warm_start.nodes)
        relations = warm_start.lr_scales(warm_start.matches["relations"])
    frequency = draws.frequency() if draws else (workspace.degrees / samples).astype(np.float32)
    fixed_columns: FixedColumns = {
        ENTITIES: {
            LR_SCALE: assignment.by_row(entities),
            ENTITY_COLUMNS.frequency: assignment.by_row(frequency),
            ENTITY_COLUMNS.is_entity: assignment.by_row(np.ones(len(whole.ids), bool)),
        },
        RELATIONS: {LR_SCALE: np.resize(relations, config.relation_rows)},
    }

    chance_loss = math.log(len(whole.ids)) + config.relation_weight * math.log(config.relation_rows)
    return TrainingSetup(
        inputs=KnowledgeInputs(buckets.triples),
        fixed_columns=fixed_columns,
        nonempty_blocks=np.ones((choices.partitions,) * 2, bool),
        sweeps=pacing.sweeps,
        steps_per_block=pacing.steps_per_block,
        stepper=partial(KnowledgeStepper, config, batches, draws),
        diverged_loss=10 * (chance_loss + config.margin + 1),
        # The self-adversarial loss weighs the hardest negatives, and so stays high in good runs.
        unlearned_loss=None if config.adversarial else 0.99 * chance_loss,
        regroup=True,
        early_stopping=early_stopping,
    )


def start_warm(warm: WarmStart, training: Triples, config: KgeConfig, tables: Tables) -> None:
    entities, relations = warm.nodes, warm.matches["relations"]
    triples = training.triples
    entities.copy("embeddings", tables[ENTITIES])
    relations.copy("relations", tables[RELATIONS])
    if config.reciprocal:
        relations.copy("relations", tables[RELATIONS], "inverse_vector", config.relations)
    placed, usable = entities.known.copy(), relations.known[triples[:, 1]]
    for _ in range(MOST_HOPS):
        is_crossing = usable & (placed[triples[:, 0]] != placed[triples[:, 2]])
        if not len(crossing := triples[is_crossing]):
            break
        samples = both_ways(crossing, config.relations)
        weights = (
            np.ones(len(samples))
            if training.weights is None
            else np.tile(training.weights[is_crossing], 2)
        )
        leads_out = placed[samples[:, 0]]
        old = np.flatnonzero(entities.known)
        _place(samples[leads_out], weights[leads_out], old, config, tables)
        placed[crossing[:, [0, 2]]] = True
    entities.placed = placed


def _place(
    samples: np.ndarray, weights: np.ndarray, old: np.ndarray, config: KgeConfig, tables: Tables
) -> None:
    """Give each target the weighted mean of the queries that it answers."""
    table, links = tables[ENTITIES], with_inverses(tables[RELATIONS], config)
    values = table.values
    new, owners, counts = np.unique(samples[:, 2], return_inverse=True, return_counts=True)
    shares = (weights * (counts / np.bincount(owners, weights))[owners]).astype(np.float32)
    values[table.rows(new)] = 0
    for part in table.chunks(len(samples)):
        sources, relations, targets = samples[part].T
        queries = config.model.queries(table.vectors(sources), links[relations])
        add_rows(values, np.asarray(table.rows(targets), np.int64), queries * shares[part, None])
    measured = table.vectors(old[:: -(-len(old) // _MEASURED_ENTITIES)])
    usual_length = np.median(np.linalg.norm(measured, axis=1))
    for part in table.chunks(len(new)):
        rows, divisors = table.rows(new[part]), counts[part]
        if config.comparison is Comparison.DOT:  # where a query tells a direction, but no length
            divisors = np.linalg.norm(values[rows], axis=1) / usual_length + 1e-30
        values[rows] /= divisors[:, None]
