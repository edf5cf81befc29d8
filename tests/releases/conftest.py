import pytest

from tests.releases.observations import samples_trained
from tests.releases.release import ALONE, releases, serving


@pytest.fixture(scope="session", params=releases(), ids=lambda release: release.folder.name)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def upgraded(release, tmp_path_factory):
    """Today's service on a copy of the release's data, once the work left in it has ended."""
    with serving(release.unpack(tmp_path_factory.mktemp("release") / "data"), **ALONE) as calls:
        for job in release.answers["resumed"]:
            calls.finished(job["id"])
        calls.samples_after_resuming = samples_trained(calls)
        yield calls
