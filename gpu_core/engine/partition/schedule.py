"""The order in which devices train the blocks of a sweep."""

from typing import NamedTuple

import numpy as np


class Block(NamedTuple):
    """The samples whose head is in one partition and whose tail is in another."""

    head: int
    tail: int


Round = list[Block | None]
"""A block for each device, or None where it rests."""


def schedule(nonempty: np.ndarray, devices: int, shared: bool) -> list[Round]:
    """Every nonempty block once, and no partition on two devices in a round.

    Each device keeps as much of its previous block as it can, so that on one device nearly every
    block needs at most one new partition. With a `shared` table a partition is the same as head and
    as tail.
    """
    partitions = len(nonempty)
    if devices > 1 and (partitions == 2 * devices if shared else partitions % devices == 0):
        full = _tournament(devices) if shared else _rotation(partitions, devices)
        kept = [[block if nonempty[block] else None for block in each] for each in full]
        return [each for each in kept if any(each)]
    return _greedy(nonempty.astype(bool), [None] * devices, shared)


def first_schedule(nonempty: np.ndarray, devices: int, shared: bool) -> list[Round]:
    """A `schedule` for random tables, in which each block has a partition that has been trained.

    Blocks that start side by side would each settle on axes of their own, and later sweeps do not
    fully reconcile them (Lerer et al. 2019). So one device starts, and each round doubles them.
    """
    remaining, rounds = nonempty.astype(bool), list[Round]()
    heads = np.zeros(len(remaining), bool)
    tails, current = heads if shared else heads.copy(), list[Block | None]([None] * devices)
    while (unreached := remaining & ~heads[:, None] & ~tails).any():
        if (frontier := remaining & (heads[:, None] ^ tails)).any():
            current = _round(frontier, current, shared)
        else:
            current = _round(unreached, [None], shared) + [None] * (devices - 1)
        for block in filter(None, current):
            remaining[block], heads[block.head], tails[block.tail] = False, True, True
        rounds.append(current)
    return rounds + _greedy(remaining, current, shared)


def _greedy(remaining: np.ndarray, previous: Round, shared: bool) -> list[Round]:
    rounds = []
    while remaining.any():
        rounds.append(previous := _round(remaining, previous, shared))
    return rounds


def _round(remaining: np.ndarray, previous: Round, shared: bool) -> Round:
    """The round after `previous`. Its blocks are taken out of `remaining`."""
    free_heads = np.ones(len(remaining), bool)
    free_tails = free_heads if shared else free_heads.copy()
    current: Round = []
    for last in previous:
        block = _nearby(remaining, free_heads, free_tails, last, shared) if last else None
        block = block or _anywhere(remaining, free_heads, free_tails)
        if block:
            remaining[block] = free_heads[block.head] = free_tails[block.tail] = False
        current.append(block)
    return current


def _rotation(partitions: int, devices: int) -> list[list[Block]]:
    """Rounds in which no device rests: each keeps its head, and passes its tail on."""
    return [
        [Block(head, (head + shift) % partitions) for head in range(first, first + devices)]
        for first in range(0, partitions, devices)
        for shift in range(partitions)
    ]


def _tournament(devices: int) -> list[list[Block]]:
    """Such rounds for a shared table with two partitions a device, as in a round-robin tournament.

    A device keeps one of its partitions for its next pair wherever that is still free.
    """
    last = 2 * devices - 1
    pairs = [Block(0, last), *(Block(seat, last - seat) for seat in range(1, devices))]
    rounds = [[Block(pair[side], pair[side]) for pair in pairs] for side in (0, 1)]
    for turn in range(1, last + 1):
        rounds += [pairs, [Block(tail, head) for head, tail in pairs]]
        following = [Block((turn + it) % last, (turn - it) % last) for it in range(1, devices)]
        following, previous, pairs = [Block(turn % last, last), *following], pairs, []
        for pair in previous:
            pairs.append(max(following, key=lambda other: bool({*pair} & {*other})))
            following.remove(pairs[-1])
    return rounds


def _nearby(
    remaining: np.ndarray, free_heads: np.ndarray, free_tails: np.ndarray, last: Block, shared: bool
) -> Block | None:
    heads, tails = [last.head], [last.tail]
    if shared:
        # The partition with less left to do is the pinned one; the others stream past it.
        heads = tails = sorted(last, key=lambda partition: remaining[partition].sum())
        for block in (Block(last.tail, last.head), *(Block(p, p) for p in heads)):
            if remaining[block] and free_heads[block.head] and free_tails[block.tail]:
                return block
    for head in heads:
        if free_heads[head] and (open_ := np.flatnonzero(remaining[head] & free_tails)).size:
            return Block(head, int(open_[0]))
    for tail in tails:
        if free_tails[tail] and (open_ := np.flatnonzero(remaining[:, tail] & free_heads)).size:
            return Block(int(open_[0]), tail)
    return None


def _anywhere(
    remaining: np.ndarray, free_heads: np.ndarray, free_tails: np.ndarray
) -> Block | None:
    open_ = remaining & free_heads[:, None] & free_tails
    if not open_.any():
        return None
    head = int(open_.sum(axis=1).argmax())
    return Block(head, int(open_[head].argmax()))
