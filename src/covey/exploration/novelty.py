"""A bonus for observations that have seldom been seen, counted by a hash (Tang et al. 2017).

It is on only until rewards come. It is centred, so living long earns none of it, and it is a share
of the usual reward, so it needs no tuning.
"""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from numpy.typing import NDArray
from torch import Tensor

from covey.data.rollout import Rollout
from covey.data.state import Component, State
from covey.ops.host import read, write
from covey.spaces import Field, ObservationReader, Spaces

BINS = 16
"""In a real feature's range. One with no bounds is binned by the logarithm of its size."""
_BITS = 16
_WIDEST = 1e6  # bounds that lie further apart stand for none
_NO_REWARD = 0.01  # any size would do, since returns are rescaled
_REST = 2048  # steps with no bonus, after good news


class Novelty(Component):
    """Each worker keeps its own counts."""

    def __init__(self, weight: float, spaces: Spaces) -> None:
        self._weight, self._fields = weight, ObservationReader(spaces.observation).fields
        size = sum(int(np.prod(field.shape)) for field in self._fields)
        self._multipliers = np.random.default_rng(0).integers(2**63, size=size).view(np.uint64)
        self._counts, self._rest = torch.zeros(2**_BITS), torch.zeros(1)

    def update(self, rollout: Rollout) -> Tensor:
        """Count where its steps led, and give their [T, B] extra rewards."""
        seen, valid = rollout.next_observations, read(rollout.valid).ravel()
        bins = [
            _bins(field, read(seen[field.name]).reshape(len(valid), -1)) for field in self._fields
        ]
        codes = np.concatenate(bins, axis=1)[valid].view(np.uint64) @ self._multipliers
        cells = (codes >> np.uint64(64 - _BITS)).astype(np.int64)
        counts = read(self._counts)
        np.add.at(counts, cells, np.float32(1))
        write(self._counts, counts)

        bonuses, rewards = np.zeros(len(valid), np.float32), read(rollout.rewards).ravel()[valid]
        rest = max(0, self._rest.item() - len(rewards))
        if len(rewards) and _has_good_news(rewards, read(rollout.terminated).any()):
            rest = _REST
        self._rest.fill_(rest)
        if len(rewards) and not rest:
            rarity, usual = counts[cells] ** -0.5, np.abs(rewards).mean() or _NO_REWARD
            bonuses[valid] = self._weight * usual * (rarity - rarity.mean())
        return rollout.rewards.new_tensor(bonuses).view_as(rollout.rewards)

    def state(self) -> State:
        return State(private={"novelty.counts": self._counts, "novelty.rest": self._rest})


def _has_good_news(rewards: NDArray[Any], has_terminated: Any) -> bool:
    """An unusual gain or, where steps cost, an end to them."""
    usual = np.median(rewards)
    return bool(rewards.max() > max(0, usual) or (usual < 0 and has_terminated))


def _bins(field: Field, rows: NDArray[Any]) -> NDArray[np.int64]:
    space = field.space
    if not isinstance(space, Box) or space.dtype.kind != "f":
        return rows.astype(np.int64)
    low, high = (bound.ravel().clip(-_WIDEST, _WIDEST) for bound in (space.low, space.high))
    is_bounded = (low < high) & (high - low < _WIDEST)
    shares = (rows - low) / np.where(is_bounded, high - low, 1)
    places = np.where(is_bounded, BINS * shares, 2 * np.arcsinh(4 * rows))
    bins: NDArray[np.int64] = np.floor(places.clip(-_WIDEST, _WIDEST)).astype(np.int64)
    return bins
