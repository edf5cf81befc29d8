import pytest

from tests.service.support import EDGES, QUICK, running_service


@pytest.fixture(scope="package")
def service(tmp_path_factory, compiled_kernels):
    """One for all of these tests. A test that needs an empty service takes `start_api`."""
    with running_service(tmp_path_factory.mktemp("service")) as calls:
        yield calls


@pytest.fixture(scope="package")
def graph(service):
    return service.upload(EDGES, name="edges.csv")


@pytest.fixture(scope="package")
def job(service, graph):
    """One that has succeeded."""
    return service.finished(service.submit(graph, name="first", **QUICK))
