"""A device whose queues run in a random order, held back by nothing but their marks."""

from collections import deque
from contextlib import nullcontext

import numpy as np


class Machine:
    def __init__(self, rng):
        self.rng, self.queues = rng, []

    def advance(self):
        """Runs a burst of work from one queue that is not held back."""
        ready = [queue for queue in self.queues if queue.is_ready()]
        assert ready, "deadlock"
        queue = ready[self.rng.integers(len(ready))]
        for _ in range(self.rng.integers(1, 60)):
            if queue.is_ready():
                queue.work.popleft()[1]()


class Mark:
    def __init__(self, machine):
        self.machine, self.passed = machine, False

    def synchronize(self):
        while not self.passed:
            self.machine.advance()


class Queue:
    def __init__(self, machine):
        self.machine, self.work = machine, deque()
        machine.queues.append(self)

    def is_ready(self):
        return bool(self.work) and (self.work[0][0] is None or self.work[0][0].passed)

    def run(self, action):
        self.work.append((None, action))

    def copy(self, target, source):
        self.run(lambda: np.copyto(target, source))

    def mark(self):
        mark = Mark(self.machine)
        self.run(lambda: setattr(mark, "passed", True))
        return mark

    def wait(self, mark):
        self.work.append((mark, lambda: None))


class LazyDevice:
    def __init__(self, machine):
        self.compute, self.loads, self.stores = (Queue(machine) for _ in range(3))
        self.xp = self
        self.active = nullcontext

    def clear(self, array):
        self.compute.run(lambda: array.fill(0))

    def __getattr__(self, function):
        """NumPy's functions, queued."""
        return lambda *a, **k: self.compute.run(lambda: getattr(np, function)(*a, **k))
