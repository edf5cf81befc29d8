"""`make record-release` writes the record of the checked-out version, which then never changes.

data.zip      a data folder that this version wrote
answers.json  what it answered about that data, and what its unfinished jobs came to
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from graphkiln import __version__
from tests.releases import history, questions
from tests.releases.observations import ask, first_vectors, result_names, samples_trained
from tests.releases.release import ALONE, RECORDS, Release, serving


def record(destination):
    if destination.exists():
        sys.exit(f"{destination.name} is recorded already, for good. Raise the version first.")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        release = Release(scratch / "record")
        ids, idempotent = history.write(scratch / "data")
        _check_portable(scratch / "data")
        shutil.make_archive(str(release.folder / "data"), "zip", scratch / "data")
        with serving(release.unpack(scratch / "copy"), "api") as calls:
            answers = _at_rest(calls, ids, idempotent)
        with serving(scratch / "copy", **ALONE) as calls:
            answers |= _at_work(calls, ids, answers)
        (release.folder / "answers.json").write_text(_a_line_each(answers))
        shutil.move(release.folder, destination)


def _check_portable(data):
    for path in filter(Path.is_file, data.rglob("*")):
        for place in (data.parent, RECORDS.parents[1]):
            assert bytes(place) not in path.read_bytes(), f"{path.name} names {place}"


def _at_rest(calls, ids, idempotent):
    """Before a worker has changed anything."""
    datasets, jobs = (calls.read(f"/v1/{noun}")["items"] for noun in ("datasets", "jobs"))
    for job in jobs:
        job["events"] = [(event["id"], event["type"]) for event in _events(calls, job)]
    return {
        "datasets": datasets,
        "jobs": jobs,
        "samples_trained": samples_trained(calls),
        "idempotent": [{"request": each, "job": ids[each["json"]["name"]]} for each in idempotent],
        "queries": _exchanges(calls, questions.queries(ids)),
    }


def _events(calls, job):
    return calls.events(job["id"]) if job["finished_at"] else []


def _exchanges(calls, requests):
    return [{"request": request, "answer": ask(calls, request)} for request in requests]


def _at_work(calls, ids, before):
    resumed = [_resumed(calls, job, before) for job in before["jobs"] if not job["finished_at"]]
    assert len(resumed) == sum(name.startswith("unfinished") for name in ids), "one ended early"
    specs = questions.new_jobs(ids)
    return {
        "resumed": resumed,
        "parsed": calls.read(f"/v1/datasets/{ids['unparsed']}", wait=60),
        "refusals": _exchanges(calls, questions.refusals(ids)),
        "new_jobs": [{"spec": s, "names": result_names(calls, calls.submit(**s))} for s in specs],
    }


def _resumed(calls, job, before):
    names = result_names(calls, job["id"])
    model, epochs = job["spec"]["model"], job["spec"]["epochs"]
    fraction, *later = [each["fraction"] for each in calls.events(job["id"]) if "fraction" in each]
    assert not later or job["spec"].get("tune"), "only a search saves more than one checkpoint"
    metrics = calls.job(job["id"])["metrics"]
    best_epoch = metrics.get("best_epoch")
    # Otherwise the tests could not tell a lost validation state from a restored one.
    assert best_epoch is None or best_epoch < fraction * epochs, "validation must peak early"
    return {
        "id": job["id"],
        "model": model,
        "samples": samples_trained(calls)[model] - before["samples_trained"].get(model, 0),
        "best_epoch": best_epoch,
        "valid_mrr": metrics.get("valid_mrr"),
        "names": names,
        "vectors": first_vectors(calls, job["id"]),
    }


def _a_line_each(answers):
    def section(value):
        if not isinstance(value, list):
            return json.dumps(value)
        return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n]"

    sections = (f'"{name}": {section(value)}' for name, value in answers.items())
    return "{\n" + ",\n".join(sections) + "\n}\n"


if __name__ == "__main__":
    record(RECORDS / __version__)
