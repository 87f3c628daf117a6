"""Sharing replays out again, among another number of workers."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.data.replay import Piece
from covey.data.ring import RingBuffer
from covey.kernels import sum_tree
from covey.kernels.chains import NONE
from covey.kernels.sum_tree import Slots

_PIECES_A_WORKER = 16  # so that each gets old rows and new. Each cut costs one step


class SavedReplay(NamedTuple):
    ring: RingBuffer
    arrays: Mapping[str, NDArray[Any]]
    """What `Replay.index` gave."""


def pieces_for(
    worker: int, workers: int, capacity: int, replays: Sequence[SavedReplay]
) -> Iterator[Piece]:
    """That worker's share of all the rows, oldest first."""
    total = sum(ring.count - ring.oldest for ring, _ in replays)
    length = max(2, min(capacity // 4, total // (workers * _PIECES_A_WORKER)))
    cuts = [
        (first / len(slots), replay, slots[first : first + length])
        for replay in replays
        for slots in [_by_episode(replay)]
        for first in range(0, len(slots), length)
    ]
    for _, (ring, index), slots in sorted(cuts, key=lambda cut: cut[0])[worker::workers]:
        yield Piece(
            {name: column[slots] for name, column in ring.columns.items()},
            np.append(False, index["following"][slots[:-1]] == slots[1:]),
            index["is_whole"][slots],
            index["returns"][slots],
            sum_tree.leaves(index["tree"])[slots],
        )


def _by_episode(replay: SavedReplay) -> Slots:
    """Every slot, with each episode's together and in order."""
    ring, index = replay
    slots = ring.slots(ring.oldest, ring.count)
    previous, ages = ring.columns["previous"][slots], np.arange(len(slots))
    is_linked = (previous != NONE) & (index["following"][previous] == slots)
    firsts = np.where(is_linked, (previous - ring.oldest) % ring.capacity, ages)
    for _ in range(len(slots).bit_length()):  # each round doubles how far back it has looked
        firsts = firsts[firsts]
    return slots[np.lexsort((ages, firsts))]
