"""A GPU as a device: a limited memory pool, and streams for computing, loading and storing."""

import logging
import math
import mmap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType

import cupy as cp
import numpy as np
from cupy.cuda import runtime

from gpu_core.devices.cpu.threads import THREADS, in_parallel
from gpu_core.devices.cuda.launch import Kernel, mark
from gpu_core.devices.cuda.source import RANDOMIZE
from gpu_core.devices.device import Array, Mark, Queue
from gpu_core.planning.buffers import Buffer
from gpu_core.spec.errors import DeviceUnavailableError, OutOfMemoryError
from gpu_core.spec.spec import DeviceKind

_MADV_HUGEPAGE = 14  # Linux's number, which some of conda's Pythons have no name for
_OLDEST_CAPABILITY = (7, 5)
_PORTABLE_AND_MAPPED = 3  # cudaHostRegister's flags
_NO_MEMORY = 2  # cudaErrorMemoryAllocation

log = logging.getLogger(__name__)


def _address(array: Array) -> int:
    assert array.flags.c_contiguous
    return int(array.data.ptr if isinstance(array, cp.ndarray) else array.ctypes.data)


def _touch(fresh: np.ndarray) -> None:
    """Have all cores fault its pages in, which one alone does far slower than a GPU copies."""
    pages = fresh.ravel().view(np.uint8)[:: mmap.PAGESIZE]
    in_parallel(lambda a, b: pages[a:b].fill(0), len(pages), min(len(pages) // 512, THREADS))


class _Stream:
    def __init__(self, index: int) -> None:
        self._index = index
        self.stream = cp.cuda.Stream(non_blocking=True)

    def copy(self, target: Array, source: Array) -> None:
        assert target.nbytes == source.nbytes
        with cp.cuda.Device(self._index):
            ends = (_address(target), _address(source))
            runtime.memcpyAsync(*ends, target.nbytes, runtime.memcpyDefault, self.stream.ptr)

    def mark(self) -> Mark:
        with cp.cuda.Device(self._index):
            return mark(self.stream)

    def wait(self, mark: Mark | None) -> None:
        if mark is not None:
            with cp.cuda.Device(self._index):
                self.stream.wait_event(mark)


class _Memory:
    """The allocations behind a pool, which can be freed while arrays still refer to them.

    A notebook keeps the frames of an interrupted job, and their arrays must not keep the card full.
    """

    def __init__(self) -> None:
        self._held: set[int] = set()
        self.allocator = cp.cuda.PythonFunctionAllocator(self._allocate, self._free)

    def _allocate(self, size: int, _: int) -> int:
        self._held.add(address := runtime.malloc(size))
        return address

    def _free(self, address: int, _: int) -> None:
        if address in self._held:
            self._held.remove(address)
            runtime.free(address)

    def free_all(self) -> None:
        while self._held:
            runtime.free(self._held.pop())


class CudaDevice:
    kind: DeviceKind = "cuda"
    xp: ModuleType = cp

    def __init__(self, index: int, limit: int, name: str) -> None:
        self._index = index
        self._pinned: list[np.ndarray] = []
        self._memory = _Memory()
        try:
            properties = runtime.getDeviceProperties(index)
            with cp.cuda.Device(index):
                self._streams = [_Stream(index) for _ in range(3)]
                self._pool = cp.cuda.MemoryPool(self._memory.allocator.malloc)
                self._pool.set_limit(size=limit)
        except runtime.CUDARuntimeError as error:
            if error.status == _NO_MEMORY:
                raise OutOfMemoryError(f"{name} has no room for another process.") from error
            raise DeviceUnavailableError(
                f"{name} cannot be opened ({error}). Check `nvidia-smi`, and that the extra "
                "`cuda12` or `cuda13` matches the driver."
            ) from error
        self.description = f"{name} ({properties['name'].decode()})"
        if (properties["major"], properties["minor"]) < _OLDEST_CAPABILITY:
            raise DeviceUnavailableError(
                f"{self.description} is older than compute capability 7.5. Use the device `cpu`."
            )
        self.cores = int(properties["multiProcessorCount"])
        self.compute: Queue = self._streams[0]
        self.loads: Queue = self._streams[1]
        self.stores: Queue = self._streams[2]

    @property
    def peak_bytes(self) -> int:
        """The pool keeps what is freed, so its size is its high-water mark."""
        with cp.cuda.Device(self._index):
            return int(self._pool.total_bytes())

    def free_bytes(self) -> int:
        return int(cp.cuda.Device(self._index).mem_info[0])

    @contextmanager
    def active(self) -> Iterator[None]:
        allocator = cp.cuda.using_allocator(self._pool.malloc)
        with cp.cuda.Device(self._index), self._streams[0].stream, allocator:
            try:
                yield
            except cp.cuda.memory.OutOfMemoryError as error:
                raise OutOfMemoryError(f"{self.description} ran out of memory: {error}") from error

    def allocate(self, buffer: Buffer) -> Array:
        with self.active():
            array = cp.empty(buffer.shape, buffer.dtype)
        self.clear(array)
        self.loads.wait(self.compute.mark())
        return array

    def read(self, array: Array) -> np.ndarray:
        _touch(copy := np.empty(array.shape, array.dtype))
        with self.active():
            return array.get(out=copy)

    def clear(self, array: Array) -> None:
        with cp.cuda.Device(self._index):
            runtime.memsetAsync(_address(array), 0, array.nbytes, self._streams[0].stream.ptr)

    def host_zeros(self, buffer: Buffer) -> np.ndarray:
        memory = mmap.mmap(-1, max(buffer.nbytes, 1), mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
        with suppress(OSError):  # a kernel without huge pages
            memory.madvise(_MADV_HUGEPAGE)
        return np.frombuffer(memory, buffer.dtype, math.prod(buffer.shape)).reshape(buffer.shape)

    def pin(self, zeros: np.ndarray) -> None:
        _touch(zeros)  # and then registering its huge pages is faster than cudaHostAlloc
        try:
            with cp.cuda.Device(self._index):
                runtime.hostRegister(_address(zeros), max(zeros.nbytes, 1), _PORTABLE_AND_MAPPED)
        except runtime.CUDARuntimeError as error:  # WSL 2, for one, pins only a part of the memory
            log.warning("Copies will be slower: %d bytes stay unpinned (%s)", zeros.nbytes, error)
        else:
            self._pinned.append(zeros)

    def view(self, array: np.ndarray) -> Array:
        with cp.cuda.Device(self._index):
            # Not always the host's address: under WSL 2 a card has its own.
            address = runtime.pointerGetAttributes(_address(array)).devicePointer
        if not address:
            raise DeviceUnavailableError(
                f"The job does not fit on {self.description}, and the system will not pin "
                f"{array.nbytes:,} bytes for the card to read on the host. Raise or leave out "
                "`resources.memory_limit`, or use the device `cpu`."
            )
        memory = cp.cuda.UnownedMemory(address, array.nbytes, array, self._index)
        return cp.ndarray(array.shape, array.dtype, cp.cuda.MemoryPointer(memory, 0))

    def randomize(self, values: Array, dim: int, scale: float, key: int) -> None:
        if not scale:
            self.clear(values)
            return
        with self.active():
            table = (values, values.dtype == np.float16, np.int64(values.size), values.shape[1])
            arguments = (*table, dim, scale, np.uint64(key))
            Kernel(RANDOMIZE, "randomize", 256).for_each(values.size, *arguments)

    def close(self) -> None:
        with cp.cuda.Device(self._index) as device:
            device.synchronize()
            while self._pinned:
                runtime.hostUnregister(_address(self._pinned.pop()))
            self._pool.free_all_blocks()
            self._memory.free_all()
