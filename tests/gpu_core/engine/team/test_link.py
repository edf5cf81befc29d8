import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from gpu_core.devices.cpu.device import CpuDevice
from gpu_core.engine.team.courier import Courier
from gpu_core.planning.footprint import Mailboxes
from gpu_core.spec.errors import TeamLostError
from tests.gpu_core.engine.team.threads import Host, address_of, join, on_workers


def listening():
    return {it.laddr for it in psutil.Process().net_connections() if it.status == "LISTEN"}


def test_workers_listen_only_on_their_addresses_and_only_for_the_job():
    before = listening()

    def work(team):
        team.meet()
        found = listening() - before
        team.meet()
        team.close()
        return found

    assert {it.ip for it in on_workers(3, work)[0]} == set(map(address_of, range(3)))
    assert listening() <= before


def test_arrays_of_any_sizes_pass_through_small_mailboxes():
    def parcels(sender, receiver):
        random = np.random.default_rng([sender, receiver])
        count = 0 if receiver in (sender, 2) else 3
        return [random.random((random.integers(9), 7), np.float32) for _ in range(count)]

    sizes = np.array([[sum(it.nbytes for it in parcels(a, b)) for b in range(4)] for a in range(4)])

    def work(team):
        boxes = Mailboxes(*np.zeros((2, 61), np.uint8))
        expected = {other: parcels(other, team.rank) for other in range(4)}
        found = {other: list(map(np.zeros_like, each)) for other, each in expected.items()}
        outgoing = {other: parcels(team.rank, other) for other in range(4)}
        Courier(team, CpuDevice(0), boxes).carry(sizes, outgoing, found)
        np.testing.assert_equal(found, expected)
        return team.traffic.sent_bytes

    assert on_workers(4, work) == sizes.sum(axis=1).tolist()


def test_a_busy_worker_is_waited_for_beyond_the_timeout():
    def work(team):
        time.sleep(2.5 * team.leads)
        return team.broadcast(b"done" * team.leads)

    assert on_workers(2, work, host := Host(), timeout=2) == [b"done"] * 2
    assert host.waits and not host.abandoned.done()


def test_workers_that_all_wait_for_each_other_give_up():
    host, nothing = Host(), np.empty(0, np.uint8)
    with ThreadPoolExecutor(2) as threads:
        teams = list(threads.map(lambda rank: join(rank, 2, host, timeout=2), range(2)))
        # As if the network had lost the data, and still passed the heartbeat.
        for team in teams:
            team._link._is_waiting = True
        assert "No data passed" in str(host.abandoned.result(30))
        teams[0]._link._groups.clear()
        with pytest.raises(TeamLostError):
            teams[1].swap(nothing, [0, 0], np.empty(1, np.uint8), [1, 0])
