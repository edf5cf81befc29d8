import numpy as np
import pytest

from gpu_core.engine.partition.assignment import Assignment


@pytest.mark.parametrize("nodes", [17, 100, 1001])
@pytest.mark.parametrize("partitions", [2, 3, 7, 17])
def test_every_node_has_its_own_row_and_partitions_are_even(nodes, partitions):
    degrees = np.random.default_rng(nodes).zipf(2, nodes)
    assignment = Assignment(degrees, partitions)
    rows = assignment.row_of_node
    assert len(set(rows)) == nodes
    assert rows.min() >= 0
    assert rows.max() < assignment.rows
    owner = rows // assignment.partition_rows
    assert np.ptp(np.bincount(owner, minlength=partitions)) <= 1
    assert np.ptp(np.bincount(owner, degrees, partitions)) <= degrees.max()
    np.testing.assert_array_equal(assignment.by_row(degrees)[rows], degrees)


def test_regrouping_deals_every_strip_once():
    assignment = Assignment(np.arange(500), 5)
    groups = assignment.groups(np.random.default_rng(0))
    assert sorted(groups.ravel()) == list(range(40))
    assert (groups != assignment.groups()).any()
