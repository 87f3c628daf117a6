"""Noticing that the score has stopped rising, and setting the step at which the run will end."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
import torch

from covey.data.state import Component, State
from covey.nets.moments import gathered
from covey.ops.host import write
from covey.optim import Sync
from covey.utils.budget import COOLING_SHARE

KEY = "plateau"

_FEWEST_EPISODES = 10
_WINDOWS = 5  # in the shortest wait
_WAIT = 0.4  # of the run so far, if that is longer than the patience
_STALE_WINDOWS = 3
_PROGRESS = 0.02  # of the rise so far: any less is no new record
_SEARCH = 4  # times the patience, while every score is the same


@dataclass
class _Scores:
    """The score is averaged over windows of steps, which grow with the run."""

    window_start: float = 0
    total: float = 0
    episodes: float = 0
    first: float = math.inf
    record: float = -math.inf
    record_step: float = 0
    stale_windows: float = 0
    has_varied: float = False
    end: float = math.inf

    def close_window(self, step: int) -> None:
        mean = self.total / self.episodes
        self.window_start, self.total, self.episodes = step, 0, 0
        if self.first == math.inf:
            self.first, self.record, self.record_step = mean, mean, step
        self.has_varied = self.has_varied or mean != self.first
        self.stale_windows += 1
        if mean > self.record + _PROGRESS * (self.record - self.first):
            self.record, self.record_step, self.stale_windows = mean, step, 0


class Plateau(Component):
    """Workers in step judge all their episodes alike. Of workers that race, the first judges."""

    def __init__(self, patience: int, sync: Sync) -> None:
        self._patience, self._sync = patience, sync
        self._scores = torch.tensor(astuple(_Scores()), dtype=torch.float64)

    @property
    def end(self) -> float:
        """Infinite until the score is flat. Then it leaves time for the learning rate to fall."""
        return self._scores[-1].item()

    def follow(self, scores: Sequence[float], step: int) -> None:
        """Take in the episodes that ended in the rollout before that step."""
        if self._sync.is_asynchronous and self._sync.worker:
            return
        seen, patience = _Scores(*self._scores.tolist()), self._patience
        for total, episodes in gathered(
            np.array([sum(scores), len(scores)], float), self._sync.gather
        ):
            seen.total, seen.episodes = seen.total + total, seen.episodes + episodes
        wait = max(patience, _WAIT * step)
        if seen.episodes >= _FEWEST_EPISODES and step - seen.window_start >= wait / _WINDOWS:
            seen.close_window(step)
        if seen.has_varied:
            is_flat = seen.stale_windows >= _STALE_WINDOWS and step - seen.record_step >= wait
        else:  # unless episodes are ending, but are too long to have filled those windows
            is_early = seen.stale_windows < _STALE_WINDOWS and (seen.episodes or seen.window_start)
            is_flat = step >= _SEARCH * patience and not is_early
        if is_flat and seen.end == math.inf:
            seen.end = step / (1 - COOLING_SHARE)
        write(self._scores, np.array(astuple(seen), float))

    def state(self) -> State:
        return State({KEY: self._scores})
