"""What training a recommender gives."""

from typing import NamedTuple

from gpu_core.devices.device import Array
from gpu_core.engine.tables import HostTable
from gpu_core.ops.search.buffers import SearchBuffers


class Trained(NamedTuple):
    users: HostTable
    items: HostTable
    """Both as they are exported."""

    samples: int
    search: SearchBuffers[Array]
    """The footprint's, allocated on the first device."""
