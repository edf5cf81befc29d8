"""Which held-out edges a job's vectors have never been trained on, through all its warm starts.

A manifest records it as `unseen`. With one dataset and seed, a smaller holdout is part of a larger.
"""

import zlib
from typing import Any, NamedTuple

from gpu_core.data.datasets import Dataset, Graph, Interactions, Triples
from gpu_core.results.warm_start import WarmStart
from gpu_core.spec.spec import Spec


class Holdout(NamedTuple):
    edges_crc32: int
    """Unlike a dataset's id, it is the same for each upload of a file."""

    seed: int
    share: float


class HoldoutHistory:
    def __init__(self, spec: Spec[Any], dataset: Dataset, warm_start: WarmStart | None) -> None:
        self._spec, self._warm_start = spec, warm_start
        share = spec.evaluate.holdout
        self._own = Holdout(_checksum(dataset), spec.seed, share) if share else None
        self._earlier = self._recorded(warm_start.manifest) if warm_start else self._own

    def _recorded(self, manifest: dict[str, Any]) -> Holdout | None:
        if "unseen" in manifest:
            return manifest["unseen"] and Holdout(**manifest["unseen"])
        if not self._own:
            return None
        # Release 0.1.0 recorded only the spec, which says nothing of the jobs before it.
        earlier, own = manifest["spec"], self._spec.model_dump()
        share = earlier["evaluate"]["holdout"]
        same_dataset = earlier.get("dataset") == own.get("dataset")
        if share and same_dataset and not earlier["init_from"]:
            return Holdout(self._own.edges_crc32, earlier["seed"], share)
        return None

    @property
    def _common(self) -> Holdout | None:
        """What both this job and those before it hold out."""
        own, earlier = self._own, self._earlier
        if own and earlier and own._replace(share=earlier.share) == earlier:
            return min(own, earlier)
        return None

    @property
    def unseen(self) -> dict[str, Any] | None:
        holdout = self._common if self._spec.epochs != 0 else self._earlier
        return holdout._asdict() if holdout else None

    @property
    def warnings(self) -> list[str]:
        if self._common == self._own:
            return []
        return [
            "The vectors of `init_from` may have been trained on what `holdout` keeps out, which "
            "makes its figures too good. It is unseen only if all earlier jobs had this dataset "
            "and seed, and as large a `holdout`. Give newer links as `evaluate.test` instead."
        ]


def _checksum(dataset: Dataset) -> int:
    if isinstance(dataset, Triples):
        return zlib.crc32(dataset.triples.data)
    assert isinstance(dataset, Graph | Interactions)
    columns = dataset.neighbors if isinstance(dataset, Graph) else dataset.items
    return zlib.crc32(columns.data, zlib.crc32(dataset.offsets.data))
