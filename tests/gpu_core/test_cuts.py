"""Cutting timed interactions: at one time for everyone, or before each user's newest pairs."""

from datetime import date

import numpy as np
import pytest
from pydantic import ValidationError

from gpu_core.job.fit import fit
from gpu_core.job.holdout import hold_out
from gpu_core.job.inputs import Inputs
from gpu_core.job.load import load
from gpu_core.job.plan import plan, resolve
from gpu_core.job.spec import TrainingSpec
from gpu_core.job.splits import Splits
from gpu_core.results.links import SEEN_FILES, link_files
from gpu_core.spec.counts import Counts
from gpu_core.spec.errors import EvaluationError, SpecError
from gpu_core.spec.times import DAY
from gpu_core.tasks.cuts import cut_at
from gpu_core.tasks.task import INTERACTIONS
from tests.gpu_core.data.test_append import assert_same
from tests.gpu_core.graphs import communities
from tests.gpu_core.tasks.recommend.tastes import NEW_YEAR, dense, interactions_of, rows_of, shop

SHOP = shop()
CUT = NEW_YEAR + 24 * DAY


def dataset_of(rows):
    users, times, items, weights = zip(*rows, strict=True)
    return interactions_of(users, items, weights, times, dense(SHOP).shape)


def pairs_of(rows):
    return {(user, item) for user, _, item, _ in rows}


def assert_is_of(dataset, rows):
    assert rows_of(dataset) == rows
    assert dataset.counts == dataset_of(rows).counts
    assert np.array_equal(dense(dataset), dense(dataset_of(rows)))


def spec_of(after="2024-01-25", refit=True, **fields):
    evaluate = {"after": after, "refit": refit} | fields.pop("evaluate", {})
    small = {"model": "als", "dim": 8, "epochs": 2}
    return TrainingSpec(**small | fields, evaluate=evaluate)


def splits_of(dataset=SHOP, **fields):
    return Splits(spec_of(**fields), dataset, Inputs(dataset), pytest.fail)


@pytest.mark.parametrize("dataset", [SHOP, SHOP.with_events(None)])
def test_a_holdout_is_the_same_on_any_number_of_threads(monkeypatch, dataset):
    rest, links = hold_out(dataset, 0.3, seed=1)
    for name, value in {"THREADS": 7, "CHUNK_ROWS": 1, "_PAIRS_AN_ITEM": 0}.items():
        monkeypatch.setattr(f"gpu_core.tasks.cuts.{name}", value)
    monkeypatch.setattr("gpu_core.data.columns.CHUNK_ROWS", 10)
    again, its_links = hold_out(dataset, 0.3, seed=1)
    assert_same(again, rest)
    assert np.array_equal(its_links, links)


def test_without_times_a_user_loses_the_pairs_with_the_highest_draws():
    dataset, random = SHOP.with_events(None), np.random.default_rng(1)
    rest, links = hold_out(dataset, 0.3, seed=1)
    random.random(len(dataset.user_ids))
    draws = random.random(len(dataset.items), np.float32)
    users, order = dataset.users, np.lexsort((draws, dataset.users))
    is_last = np.arange(len(users)) - dataset.offsets[users] >= np.diff(rest.offsets)[users]
    held = np.sort(order[is_last])
    assert len(held) and np.array_equal(links[:, ::2].T, [users[held], dataset.items[held]])


def test_what_is_before_a_cut_is_what_an_upload_then_would_have_been():
    rest, links = cut_at(SHOP, CUT)
    earlier = [row for row in rows_of(SHOP) if row[1] < CUT]
    assert SHOP.counts.unliked
    assert_is_of(rest, earlier)
    assert list(map(tuple, links[:, ::2])) == sorted(pairs_of(rows_of(SHOP)) - pairs_of(earlier))
    assert set(links[:, 0]) - set(rest.users) and set(links[:, 2]) - set(rest.items)


@pytest.mark.parametrize("seed", range(3))
def test_a_holdout_takes_the_newest_pairs_and_all_events_after_them(seed):
    rows, smaller = rows_of(SHOP), set()
    begun = {(user, item): time for user, time, item, _ in reversed(rows)}
    for share in (0.1, 0.5):
        rest, links = hold_out(SHOP, share, seed)
        held, ends = set(map(tuple, links[:, ::2])), np.full(len(SHOP.user_ids), np.inf)
        np.minimum.at(ends, links[:, 0], [begun[user, item] for user, _, item in links])
        assert_is_of(rest, [it for it in rows if it[1] <= ends[it[0]] and it[::2] not in held])
        assert pairs_of(rows_of(rest)) == begun.keys() - held
        sizes, kept = np.diff(SHOP.offsets), np.diff(rest.offsets)
        assert (abs(sizes - kept - share * sizes) < 1).all() and kept[sizes > 0].all()
        assert smaller < (smaller := held)


def test_a_basket_is_divided_at_random():
    basket = interactions_of([0] * 4, range(4), times=[5] * 4)
    assert {hold_out(basket, 0.25, seed)[1][0, 2] for seed in range(30)} == {0, 1, 2, 3}


@pytest.mark.parametrize(
    "after", ["2024-01-25", "2024-01-24T00:00:01", "2024-01-25 02:00+02:00", "7d", "1w", "145h"]
)
def test_dates_and_spans(after):
    assert splits_of(after=after).training.counts.last_time == CUT - DAY


@pytest.mark.parametrize("after", ["", "30", "3m", "-3d", "2024-02-30", "31.1.2024", 0.1, date.max])
def test_what_is_neither_is_refused(after):
    with pytest.raises(ValidationError, match=r"evaluate\.after"):
        spec_of(after)


@pytest.mark.parametrize(
    ("dataset", "fields", "cause"),
    [
        (SHOP, {"after": "2024-01-01"}, "before it.* at 2024-01-01 and the last at 2024-01-31 "),
        (SHOP, {"after": "999999999999w"}, "no event before it"),
        (SHOP, {"after": "2024-01-31T00:01"}, "at 2024-01-31T00:01:00, .* no event after it"),
        (SHOP, {"after": "0d"}, "no event after it"),
        (interactions_of([0], [0], times=[5]), {}, "Use `evaluate.holdout`"),
        (SHOP.with_events(None), {}, "have times"),
        (communities(), {"model": "deepwalk"}, "have times"),
        (SHOP, {"evaluate": {"holdout": 0.1}}, "beside `evaluate.holdout`"),
        (SHOP, {"evaluate": {"test": "ds"}}, "beside `evaluate.test`"),
    ],
)
def test_a_cut_that_cannot_be_made_is_refused_from_the_counts(dataset, fields, cause):
    with pytest.raises(SpecError, match=cause) as raised:
        resolve(spec_of(**fields), dataset.counts)
    assert raised.value.field == "evaluate.after"


def test_a_cut_that_only_repeats_follow_is_refused():
    with pytest.raises(SpecError, match="only return to items"):
        splits_of(interactions_of([0, 0], [0, 0], times=[NEW_YEAR, CUT]))


def test_trials_are_validated_on_the_last_days_before_the_cut():
    rest, valid = splits_of().for_trials()
    earlier = [row for row in rows_of(SHOP) if row[1] < CUT - 3 * DAY]
    assert_is_of(rest, earlier)
    later = pairs_of(row for row in rows_of(SHOP) if row[1] < CUT) - pairs_of(earlier)
    assert set(map(tuple, valid.links[:, ::2])) == later
    with pytest.raises(EvaluationError, match=r"evaluate\.valid"):
        splits_of(after="2024-01-02").for_trials()


def trained(dataset=SHOP, earlier=None, **fields):
    return fit(spec_of(**fields), Inputs(dataset, init_from=earlier), "cpu")


@pytest.mark.parametrize("fields", [{}, {"tune": {"trials": 2}}], ids=str)
def test_the_figures_come_before_the_refit_which_reaches_new_users(fields):
    refitted, alone = (trained(refit=refit, **fields) for refit in (True, False))
    assert refitted.metrics["recall_at_20"] == alone.metrics["recall_at_20"] > 0
    newcomers = set(SHOP.users) - set(cut_at(SHOP, CUT)[0].users)
    assert set(alone.untrained("users")) - set(refitted.untrained("users")) == newcomers != set()


def test_a_warm_start_is_scored_only_on_pairs_that_it_has_not_learned():
    kept_out = trained(refit=False)
    assert "seen_links" not in trained(earlier=kept_out, after="3d").metrics
    with pytest.raises(SpecError, match="has seen all") as raised:
        trained(earlier=trained())
    assert raised.value.field == "evaluate.after"
    with pytest.raises(SpecError, match="has seen all"):
        trained(earlier=kept_out, after=None, evaluate={"holdout": 0.01})
    yesterday = cut_at(SHOP, CUT + 6 * DAY)[0]
    today = trained(earlier=trained(yesterday, after=None))
    assert today.metrics["seen_links"] == len(cut_at(yesterday, CUT)[1])


@pytest.mark.parametrize(("counted", "copies"), [("events", 2), ("unliked", 1)])
def test_events_and_unliked_pairs_are_planned(counted, copies):
    counts = {"nodes": 100, "users": 100, "edges": 1000, "events": 1000, "baskets": 1000}
    few, many = (
        plan(spec_of(), Counts(**counts | {counted: number}), "cpu").host_bytes
        for number in (1000, 10**8 + 1000)
    )
    assert many - few >= copies * 16 * 10**8


def test_a_saved_folder_has_all_that_the_dataset_had(tmp_path):
    trained(outputs=["users.parquet", "ids.json", "embeddings.parquet", *SEEN_FILES]).save(tmp_path)
    assert_same(load(tmp_path).dataset, SHOP)
    assert set(link_files(SHOP)) == set(INTERACTIONS)
