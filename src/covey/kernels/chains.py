"""Replay's compiled loops. They follow the links that join each episode's rows into a chain."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covey.kernels import compiled
from covey.kernels.sum_tree import Slots, Tree, set_weight

NONE = -1
Floats: TypeAlias = NDArray[np.float32]


class Chains(NamedTuple):
    """Arrays by slot. A row's reward and termination are those of the step that led to it."""

    previous: NDArray[np.int32]
    rewards: Floats
    terminated: NDArray[np.bool_]
    following: NDArray[np.int32]
    is_whole: NDArray[np.bool_]
    """A step leads on from the row, and all the frames of its stack are still there."""
    returns: Floats
    """Of the step that leads on from the row. NaN until a method gives one."""
    tree: Tree


@compiled
def link(chains: Chains, new: Slots, stack: int, weight: float) -> None:
    """Take in rows that have just been written over the oldest."""
    for slot in new:
        spoiled = slot
        for _ in range(stack):  # the old row's frame was in this many stacks
            chains.is_whole[spoiled] = False
            set_weight(chains.tree, spoiled, 0.0)
            spoiled = chains.following[spoiled]
            if spoiled == NONE:
                break
        chains.following[slot], chains.returns[slot] = NONE, np.nan
        before = chains.previous[slot]
        if before != NONE:
            chains.following[before], chains.is_whole[before] = slot, True
            set_weight(chains.tree, before, weight)


@compiled
def look_ahead(
    chains: Chains, starts: Slots, steps: int, gamma: float
) -> tuple[Floats, Floats, Slots, Slots]:
    """Up to `steps` steps from each start: (discounted reward, discount left, end, length)."""
    rewards, discounts = np.zeros(len(starts), np.float32), np.ones(len(starts), np.float32)
    ends, lengths = starts.copy(), np.zeros(len(starts), np.int64)
    for i in range(len(starts)):
        while lengths[i] < steps and chains.following[ends[i]] != NONE:
            ends[i] = chains.following[ends[i]]
            rewards[i] += discounts[i] * chains.rewards[ends[i]]
            discounts[i] *= gamma
            lengths[i] += 1
            if chains.terminated[ends[i]]:
                discounts[i] = 0
                break
    return rewards, discounts, ends, lengths


@compiled
def sum_back(chains: Chains, ends: Slots, values: Floats, gamma: float, weight: float) -> None:
    """From each end, which is worth its value, give every earlier row that lacks one its return."""
    for i in range(len(ends)):
        slot, total = ends[i], np.float64(values[i])
        while True:
            before = chains.previous[slot]
            if before == NONE or chains.following[before] != slot:  # or it has been overwritten
                break
            if not np.isnan(chains.returns[before]):
                break
            total = chains.rewards[slot] + (0.0 if chains.terminated[slot] else gamma * total)
            chains.returns[before] = total
            set_weight(chains.tree, before, weight * chains.is_whole[before])
            slot = before


@compiled
def stack_frames(
    previous: NDArray[np.int32], frames: NDArray[np.uint8], slots: Slots, stack: int
) -> NDArray[np.uint8]:
    """[N, values, stack], oldest first, from [slots, values]. A chain's first frame fills in."""
    stacks = np.empty((len(slots), frames.shape[1], stack), np.uint8)
    for i in range(len(slots)):
        slot, out = slots[i], stacks[i]
        for place in range(stack - 1, -1, -1):
            frame = frames[slot]
            for k in range(len(frame)):
                out[k, place] = frame[k]
            if previous[slot] != NONE:
                slot = previous[slot]
    return stacks
