"""The worker: registers its devices, claims work that fits, and supervises each attempt."""

import logging
import os
import secrets
import socket
import threading
import time
from contextlib import ExitStack, suppress

import psutil
from sqlalchemy.exc import SQLAlchemyError

from gpu_core.devices.host import pid_namespace
from jobstore.admission.idle import usable_memory
from jobstore.admission.ledger import live_workers
from jobstore.admission.scheduler import Scheduler
from jobstore.broker import consuming
from jobstore.database.connection import now
from jobstore.database.tables import WorkerRow
from jobstore.runtime.daemon import Daemon, repeating
from jobstore.store import Store
from jobstore.work import cleanup, recovery
from jobstore.work.claims import claim_work
from jobstore.work.recovery import DeadlineWatch
from worker.forks import FORK_SERVER
from worker.hardware.survey import Hardware
from worker.launcher import Launcher
from worker.processes import AttemptProcess
from worker.supervisor import Supervisor

log = logging.getLogger(__name__)


class Worker(Daemon):
    def _start(self, stack: ExitStack) -> None:
        settings = self.settings
        self.id = f"wk_{secrets.token_hex(6)}"
        self._wake = threading.Event()
        self._running: dict[Supervisor, threading.Thread] = {}
        self._deadlines = DeadlineWatch()
        self._is_stopping = False
        FORK_SERVER.start()  # first, so that it is ready by the time that the cards have been tried
        self._store = Store(settings)
        stack.callback(self._store.close)
        self._store.database.migrate()
        hardware = Hardware(settings, self.id)
        stack.callback(_kill, hardware.probes)
        FORK_SERVER.wait_until_ready()
        self._machine, self._free_memory = hardware.machine, hardware.free_memory
        self._scheduler = Scheduler(hardware.machine, hardware.free_memory, settings)
        self._launcher = Launcher(self._store, hardware, self.id)

        self._heartbeat()
        stack.callback(self._sign_off)
        stack.callback(self._launcher.close)
        self._launcher.replenish(hardware.probes)
        _kill(hardware.probes)
        stack.enter_context(consuming(self._store.broker, self.id, self._wake.set))
        stack.enter_context(repeating(self._heartbeat, settings.lease_seconds / 5))
        stack.enter_context(repeating(self._keep_house, settings.lease_seconds / 5))
        stack.callback(self._hand_back)
        stack.enter_context(repeating(self._tend, settings.lease_seconds / 5, self._launcher.wake))
        stack.enter_context(repeating(self._admit, settings.poll_seconds, self._wake))
        devices = ", ".join(device.name for device in self._machine.devices)
        log.info("worker ready", extra={"worker": self.id, "device": devices})

    def _admit(self) -> None:
        deadline = time.monotonic() + self.settings.lease_seconds
        with self._launcher.claiming() as process_for:
            for claim in claim_work(self._store, self._scheduler, self.id):
                process = process_for(claim)
                supervisor = Supervisor(self._store, self._machine, claim, process, deadline)
                arguments = (supervisor, process, claim.lease.work_id)
                thread = threading.Thread(target=self._supervise, args=arguments, daemon=True)
                self._running[supervisor] = thread
                thread.start()

    def _supervise(self, supervisor: Supervisor, process: AttemptProcess, work_id: str) -> None:
        try:
            supervisor.run()
            self._wake.set()
            cleanup.tidy(self._store, work_id)
        except Exception:  # the sweep makes up for whatever was left undone
            log.exception("supervision of %s broke off", work_id)
        finally:
            del self._running[supervisor]
            self._launcher.dismiss(process)
            self._launcher.wake.set()

    def _tend(self) -> None:
        if self._launcher.tend():
            self._wake.set()
            self._store.broker.wake_worker()  # the memory may be awaited by another
        # Warming up would take a core and the driver's locks from a job.
        if not any(supervisor.is_young_job() for supervisor in self._running.copy()):
            self._launcher.replenish()

    def _heartbeat(self) -> None:
        with self._store.database.write() as session:
            namespace = pid_namespace()
            for peer in live_workers(session):
                if peer.pid_namespace == namespace and not psutil.pid_exists(peer.pid):
                    recovery.declare_dead(session, peer.id)
            row = session.get(WorkerRow, self.id) or WorkerRow(
                id=self.id,
                hostname=socket.gethostname(),
                pid=os.getpid(),
                pid_namespace=namespace,
                machine=self._machine.model_dump(),
                started_at=now(session),
            )
            row.expires_at = now(session) + self.settings.lease_seconds
            if self._machine.cluster_address:
                closed = {device.slots: 0 for device in self._machine.devices if self._is_stopping}
                row.usable = usable_memory(session, self._free_memory) | closed
            session.add(row)

    def _keep_house(self) -> None:
        recovery.sweep(self._store, self._deadlines)
        cleanup.tidy_scratch(self._store)
        self._store.broker.forget_delivered()

    def _hand_back(self) -> None:
        self._is_stopping = True
        if self._machine.cluster_address:  # or the others would go on counting it into their jobs
            with suppress(SQLAlchemyError):
                self._heartbeat()
        self._launcher.dismiss_standbys()
        running = self._running.copy()
        for supervisor in running:
            supervisor.hand_back()
        for thread in running.values():
            thread.join()

    def _sign_off(self) -> None:
        with suppress(SQLAlchemyError), self._store.database.write() as session:
            recovery.declare_dead(session, self.id)
        log.info("worker stopped", extra={"worker": self.id})


def _kill(processes: dict[str, AttemptProcess]) -> None:
    while processes:
        processes.popitem()[1].kill()
