import pytest

from api.queries import open_jobs
from api.queries.shared_files import SharedFiles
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


@pytest.mark.parametrize("interrupted", ["make", "load"])
def test_files_that_another_process_removes_meanwhile_are_not_used(tmp_path, interrupted):
    mine, other = (SharedFiles(tmp_path, "job_1", "token") for _ in range(2))

    def interrupt(step):
        if step == interrupted:
            other.remove()
            assert other.map("another", lambda: [b"a", b"b"]).to_pybytes() == b"ab"

    def make(folder):
        for name in ("edges", "weights"):
            interrupt("make")
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()
        return folder

    def load(folder):
        interrupt("load")
        return {it.name for it in folder.glob("*")}

    assert mine.load("dataset", make, load) is None
    interrupted = "nothing"
    assert mine.load("dataset", make, load) == {"edges", "weights"}
    assert other.load("dataset", pytest.fail, load) == {"edges", "weights"}
