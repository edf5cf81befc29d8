"""What the recommenders make of the events' times."""

import gc

import numpy as np
import pytest

from gpu_core.engine.observer import Suspended
from gpu_core.engine.tables import HostTable
from gpu_core.engine.workspace import Workspace
from gpu_core.job.allocation import Allocation
from gpu_core.job.load import load
from gpu_core.spec.times import DAY
from gpu_core.tasks.recommend.factors import matrix_of
from gpu_core.tasks.recommend.recency import Popularity
from gpu_core.tasks.recommend.time_fit import TimeFit
from tests.gpu_core.graphs import make_job, run_job
from tests.gpu_core.recorder import Recorder
from tests.gpu_core.tasks.recommend.tastes import NEW_YEAR, interactions_of, tables

both_models = pytest.mark.parametrize("model", ["als", "mf"])
USERS, ITEMS, GROUPS, DAYS = 300, 400, 4, 100


def rows_of_fashions():
    """Users, items and days. User u likes the group u % 4, whose items each sell for weeks."""
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(USERS), 24)
    days, each = rng.random(len(who)) * DAYS, ITEMS // GROUPS
    places = (days / DAYS * each + rng.normal(0, 6, len(who))).astype(int) % each
    return who, places * GROUPS + who % GROUPS, days


def timed(who, what, days):
    return interactions_of(who, what, times=NEW_YEAR + DAY * days, shape=(USERS, ITEMS))


def fashions():
    return timed(*rows_of_fashions())


@pytest.fixture
def run(tmp_path, device_name):
    def run(model, dataset, options=None, observer=None, **fields):
        fields = {"model": model, "dim": 9, "epochs": 4, "deterministic": True, **fields}
        job = make_job(tmp_path, device_name, dataset, None, options, **fields)
        return job.output, run_job(job, observer)

    return run


@both_models
def test_a_model_beats_recent_popularity_and_itself_without_time(run, model):
    evaluate = {"after": "5d", "refit": False}
    folder, outcome = run(model, fashions(), evaluate=evaluate)
    _, timeless = run(
        model, fashions(), evaluate=evaluate, params={"trend": False, "half_life": 1e9}
    )
    own, baseline = outcome.metrics["recall_at_20"], outcome.metrics["baseline_recall_at_20"]
    assert baseline > 2 * 20 / ITEMS  # which all-time popularity would get
    assert outcome.metrics["fallback_recall_at_20"] == baseline
    assert own > 1.5 * max(baseline, timeless.metrics["recall_at_20"])
    assert not outcome.warnings

    users, items = tables(folder)
    assert users.shape[1] == items.shape[1] == 9
    sold = items[items[:, :-1].any(axis=1)]
    assert np.quantile(np.abs(sold[:, -1]) / np.linalg.norm(sold, axis=1), 0.9) < 0.15

    # Sessions carry the trend as stored users do.
    results = load(folder)
    queries = results.scorer.of_sessions(np.array([5, -1]), [np.array([201])] * 2)
    last = np.vstack([users, queries])[:, -1]
    lengths = np.linalg.norm(np.vstack([users, queries])[:, :-1], axis=1)
    np.testing.assert_allclose(last, TimeFit.of(results).gain * lengths, rtol=1e-5)
    assert np.median(np.argsort(-results.scorer.popularity())[:20]) > 0.85 * ITEMS


@both_models
def test_times_that_say_nothing_change_nothing(run, model):
    who, what = np.unique(rows_of_fashions()[:2], axis=1)
    shuffled = timed(who, what, np.random.default_rng(1).random(len(who)) * DAYS)
    untimed = interactions_of(who, what, shape=(USERS, ITEMS))
    results = [tables(run(model, dataset)[0]) for dataset in (shuffled, untimed)]
    for own, other in zip(*results, strict=True):
        np.testing.assert_allclose(own, other, atol=1e-5)


@pytest.mark.parametrize("scale", [1 / DAY, 1, 36.5])
def test_tastes_that_change_give_a_half_life_in_any_unit(run, scale):
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(USERS), 24)
    days = rng.random(len(who)) * DAYS
    groups = (who + 3 * (days > rng.uniform(20, 80, USERS)[who])) % 8
    dataset = timed(who, rng.integers(ITEMS // 8, size=len(who)) * 8 + groups, days * scale)
    folder, _ = run("als", dataset)
    assert 10 < TimeFit.of(load(folder)).half_life / scale < 100

    def share_with_later_taste(folder):
        users, items = tables(folder)
        return np.mean((users @ items.T).argmax(axis=1) % 8 == (np.arange(USERS) + 3) % 8)

    timeless, _ = run("als", dataset, params={"half_life": 1e9})
    assert share_with_later_taste(folder) > share_with_later_taste(timeless) + 0.1


def test_a_pair_counts_by_its_latest_event_before_its_users_last():
    times = DAY * np.array([0, 10, 20, 30, 1000, 0, 1000])
    dataset = interactions_of([0, 0, 0, 0, 1, 2, 2], [1, 0, 1, 2, 0, 0, 1], times=times)
    values = matrix_of(dataset, "none", half_life=10).data
    np.testing.assert_allclose(values / values.max(), [0.25, 0.5, 1, 1, 0.01, 1], rtol=1e-6)
    assert values.mean() == pytest.approx(1)


def test_popularity_counts_each_users_latest_event_with_an_item():
    who, what, days = rows_of_fashions()
    latest = np.full((USERS, len((dataset := timed(who, what, days)).ids)), -np.inf)
    events = dataset.events
    owners = np.repeat(np.arange(USERS), np.diff(events.offsets))
    np.maximum.at(latest, (owners, events.items), events.times)
    now = np.quantile(events.times, 0.9)
    expected = [np.exp2((latest - now).clip(max=0) / (it * DAY)).sum(axis=0) for it in (3, 24)]
    np.testing.assert_allclose(Popularity.of(dataset, now, 3 * DAY), expected, rtol=1e-6)


def most_popular(dataset):
    return Popularity.now(dataset).recent.argmax()


def test_an_order_that_starts_anew_for_each_user_ends_now_for_each():
    """Thirty users end with item 1, and a heavy one goes on through many others."""
    who, what = [*np.repeat(range(30), 2), *[30] * 50], [*[0, 1] * 30, *range(2, 52)]
    assert most_popular(interactions_of(who, what, times=[*[1, 2] * 30, *range(1, 51)])) == 1


def test_neither_stray_dates_nor_one_users_repeats_make_an_item_popular():
    who, what, days = rows_of_fashions()
    strays = ([0, 1, *[2] * 50], [200] * 52, [-19_000, 27_000, *np.linspace(99, 100, 50)])
    best = most_popular(timed(*map(np.append, (who, what, days), strays)))
    assert best > 0.85 * ITEMS


@pytest.mark.parametrize(
    ("model", "steps", "evaluate"),
    [("als", 2, {}), ("als", 6, {}), ("als", 12, {"after": "5d"}), ("mf", 2, {"after": "5d"})],
    ids=["in the probe", "after the probe", "in a refit", "before a refit"],
)
def test_a_run_resumes_to_the_same_bytes(run, tmp_path, model, steps, evaluate):
    options, recorder = {"checkpoints": tmp_path / "checkpoints"}, Recorder(suspend_after=steps)
    with pytest.raises(Suspended):
        run(model, fashions(), options, recorder, evaluate=evaluate)
    options = {"resume_from": [recorder.checkpoints[0][0]]}
    folder, resumed = run(model, fashions(), options, evaluate=evaluate)
    _, whole = run(model, fashions(), None, recorder := Recorder(), evaluate=evaluate)
    assert TimeFit.of(load(folder)).has_trend
    assert resumed.samples < whole.samples
    assert resumed.artifacts == whole.artifacts
    fractions = [report.fraction for report in recorder.reports]
    assert fractions == pytest.approx(sorted(fractions))


@both_models
@pytest.mark.parametrize("had_times", [True, False])
def test_a_warm_start_keeps_frozen_vectors_and_otherwise_moves_on(run, model, had_times):
    who, what, days = rows_of_fashions()
    old = (days < 80) & (who < 280)
    before = (who[old], what[old], days[old])
    earlier, _ = run(model, timed(*before) if had_times else interactions_of(*before[:2]))
    (old_users, old_items), options = tables(earlier), {"init_from": earlier}
    sold = np.unique(before[1])
    for fields in ({"init_from": {"job": "job", "freeze": True}}, {"epochs": 0}):
        folder, _ = run(model, fashions(), options, **{"init_from": {"job": "job"}, **fields})
        users, items = tables(folder)
        assert (users[:280] == old_users[:280]).all()
        assert (items[sold] == old_items[sold]).all()
        fit = TimeFit.of(load(folder))
        assert (fit, fit.has_trend) == (TimeFit.of(load(earlier)), had_times)
        np.testing.assert_allclose(users, fit.finish_users(users.copy()), rtol=1e-5)

    users, items = tables(run(model, fashions(), options, init_from={"job": "job"})[0])
    best = (users @ items.T).argmax(axis=1)
    assert np.mean(best % GROUPS == np.arange(USERS) % GROUPS) > 0.9
    assert np.median(best) > 0.85 * ITEMS


@pytest.mark.parametrize("model", ["als", "mf", "two_tower"])
def test_the_probes_tables_are_freed_without_the_garbage_collector(run, monkeypatch, model):
    """The plan has room for one run, and a collection would take longer than a GPU trains."""
    aside, left = Allocation._aside, []

    def tables_alive():
        return sum(type(each) in (HostTable, Workspace) for each in gc.get_objects())

    def watched(*arguments):
        gc.disable()
        try:
            before, result = tables_alive(), aside(*arguments)
            left.append(tables_alive() - before)
        finally:
            gc.enable()
        return result

    run(model, fashions(), epochs=1)  # compiling leaves cycles
    monkeypatch.setattr(Allocation, "_aside", watched)
    run(model, fashions(), epochs=1)
    assert left == [0]


def test_the_half_life_can_be_tuned(run):
    tune = {"trials": 3, "space": {"params.half_life": {"low": 5, "high": 500, "log": True}}}
    _, outcome = run("als", fashions(), tune=tune, evaluate={"after": "5d"})
    assert outcome.metrics["tune_trials"] == 3
    assert outcome.metrics["tune_default_score"] > 0.5
