import pytest

from tests.service.support import EDGES, QUICK


@pytest.fixture(scope="module")
def graph(service):
    return service.upload(EDGES, name="edges.csv")


@pytest.fixture(scope="module")
def job(service, graph):
    """One that has succeeded."""
    return service.finished(service.submit(graph, name="first", **QUICK))
