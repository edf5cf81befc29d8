import numpy as np

from gpu_core.job.tune.history import History, Trial, group_means

ITEMS = np.random.default_rng(0).random(3200)
NOISE = np.repeat(np.resize([-0.1, 0.1], 32)[None], 100, axis=0).ravel()  # 0.018 in a group's mean


def finished(scores):
    return Trial(
        values={}, outcome="finished", score=scores.mean(), group_scores=group_means(scores)
    )


def winner(*trials):
    numbered = [trial.model_copy(update={"values": {"dim": n}}) for n, trial in enumerate(trials)]
    return History(trials=numbered).winner()


def test_the_defaults_stay_unless_a_gain_is_beyond_noise():
    defaults, lucky = finished(ITEMS), finished(ITEMS + NOISE + 0.02)
    assert winner(defaults, lucky) == 0
    assert winner(defaults, lucky, finished(ITEMS + 0.01)) == 2
    assert winner(defaults, finished(ITEMS + 0.01), finished(ITEMS + NOISE + 0.06)) == 2


def test_only_a_finished_trial_wins():
    diverged = Trial(values={}, outcome="diverged")
    assert winner(finished(ITEMS), diverged, Trial(values={}, outcome="stopped", score=1)) == 0
    assert winner(diverged, diverged, finished(ITEMS - 0.3)) == 2
    assert winner(diverged, diverged) == 0
