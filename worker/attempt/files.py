"""An attempt's files: local while it works on them, in storage once they are complete."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpu_core.engine.checkpoint import part_name
from gpu_core.engine.team.team import Team
from jobstore.storage import layout, open_storage
from jobstore.storage.base import Location, reporting_full_disk
from jobstore.storage.folder import Version, version_of
from jobstore.storage.published import Published
from worker.attempt.channel import Message


class AttemptFiles:
    def __init__(self, order: Message) -> None:
        self._storage = open_storage(Location(**order["location"]))
        self._attempt: tuple[str, int] = order["work_id"], order["attempt"]
        self._checkpoints = 0
        self._verified: dict[str, Version] = {}
        self.folder = self._storage.scratch / layout.scratch_name(*self._attempt, order["member"])
        self.output = self.folder / "output"

    def fetch(self, key: str) -> Path:
        return self._storage.fetch(key, self.folder / "inputs")

    def fetch_verified(self, key: str) -> Path:
        """A parsed dataset, or a job's artifacts."""
        self._verified[key] = version_of(self._storage.in_place(key))
        return Published(self._storage, key).fetch(self.folder / "inputs")

    def publish_checkpoint(self, folder: Path, team: Team) -> str:
        """Returns once the parts of all the job's workers are stored."""
        self._checkpoints += 1
        key = layout.checkpoint_folder(*self._attempt, self._checkpoints)
        if team.size == 1:
            self._storage.publish(folder, key)
            return key
        part = (folder / part_name(team.rank)).rename(self.folder / "part")
        if team.leads:  # first, since the parts go into its folder
            self._storage.publish(folder, key)
        else:
            folder.rmdir()
        team.meet()
        self._storage.publish(part, f"{key}/{part_name(team.rank)}")
        team.meet()
        return key

    @contextmanager
    def producing_result(self, publishes: bool = True) -> Iterator[None]:
        """Of several workers, only the leader `publishes`."""
        with reporting_full_disk(self.folder):
            self.output.mkdir(parents=True)
            yield
            for key, version in self._verified.items():
                if version_of(self._storage.in_place(key)) != version:  # while it was mapped
                    self.fetch_verified(key)
            if publishes:
                self._storage.publish(self.output, layout.result_folder(*self._attempt))
