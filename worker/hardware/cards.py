"""NVIDIA cards, as the driver's management library sees them."""

import os
from dataclasses import dataclass
from typing import Any

import pynvml

from gpu_core.spec.errors import DeviceUnavailableError


@dataclass(frozen=True)
class Card:
    uuid: str
    handle: Any

    def total_bytes(self) -> int:
        memory = self._memory()
        return memory.total - memory.reserved

    def free_bytes(self) -> int:
        try:
            return self._memory().free
        except pynvml.NVMLError:  # a card that has fallen off the bus must not stop the others
            return 0

    def _memory(self) -> Any:
        return pynvml.nvmlDeviceGetMemoryInfo(self.handle, version=pynvml.nvmlMemory_v2)


def visible_cards() -> list[Card]:
    """In the order of CUDA_VISIBLE_DEVICES, whose numbers are taken as nvidia-smi's."""
    try:
        pynvml.nvmlInit()
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        cards = [Card(pynvml.nvmlDeviceGetUUID(handle), handle) for handle in handles]
        if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            cards = _select(cards, [entry.strip() for entry in visible.split(",")])
    except pynvml.NVMLError as error:
        raise DeviceUnavailableError(f"No NVIDIA driver answers ({error}).") from error
    if not cards:
        raise DeviceUnavailableError("No NVIDIA card is visible. Check CUDA_VISIBLE_DEVICES.")
    return cards


def _select(cards: list[Card], entries: list[str]) -> list[Card]:
    chosen: list[Card] = []
    for entry in entries:
        if entry.startswith("MIG-"):
            matches = [Card(entry, pynvml.nvmlDeviceGetHandleByUUID(entry))]
        elif entry.startswith("GPU-"):
            matches = [card for card in cards if card.uuid.startswith(entry)]
        else:
            matches = [card for index, card in enumerate(cards) if entry == str(index)]
        if len(matches) != 1 or matches[0] in chosen:
            break  # CUDA too ignores everything from the first entry that it cannot use
        chosen += matches
    return chosen
