"""What an attempt that parses reports."""

from types import SimpleNamespace

from worker.attempt import parse


def test_reports_are_spaced_except_at_a_new_stage(monkeypatch):
    clock, sent = SimpleNamespace(monotonic=lambda: now), []
    monkeypatch.setattr(parse, "time", clock)
    now = 0
    report = parse._reporter(SimpleNamespace(send=lambda _, progress: sent.append(progress)))
    for now, stage in ((0.1, "read"), (0.6, "read"), (0.7, "read"), (0.8, "sort"), (0.9, "sort")):
        report(stage, now)
    assert sent == [{"stage": "read", "fraction": 0.6}, {"stage": "sort", "fraction": 0.8}]
