from sqlalchemy import select

from jobstore.database.tables import EventRow, LeaseRow
from tests.jobstore.conftest import bench, make_bench  # noqa: F401
from worker.supervisor import Reports


def test_a_trial_that_is_run_again_has_one_event_with_its_last_result(bench):  # noqa: F811
    bench.plug_in(8)
    bench.add_worker()
    job = bench.submit(2)
    assert bench.claim() == [job]
    for attempt in ([(0, 0.1), (1, 0.2)], [(1, 0.3), (2, 0.4)]):
        reports = Reports()
        for number, score in attempt:
            reports.add({"type": "trial", "trial": {"trial": number, "score": score}})
        with bench.store.database.write() as session:
            reports.record(session, session.get(LeaseRow, (job, 0)))
    with bench.store.database.read() as session:
        events = session.scalars(select(EventRow).filter_by(type="trial").order_by(EventRow.id))
        trials = [(it.data["trial"]["trial"], it.data["trial"]["score"]) for it in events]
    assert trials == [(0, 0.1), (1, 0.3), (2, 0.4)]
