from api.queries import open_jobs
from jobstore.database.tables import JobRow


def test_only_recent_jobs_stay_open(monkeypatch):
    rows = [JobRow(id=str(number), outcome={}) for number in range(open_jobs.MOST_JOBS + 1)]
    jobs = open_jobs.OpenJobs(store=None)
    first = [jobs.get(row) for row in rows]
    assert jobs.get(rows[1]) is first[1]
    assert jobs.get(rows[0]) is not first[0]
    monkeypatch.setattr(open_jobs, "IDLE_SECONDS", 0)
    jobs.close_idle()
    assert jobs.get(rows[1]) is not first[1]
