"""Dealing a rollout into minibatches, for the methods that pass over it more than once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from covey.errors import InputError
from covey.methods.method import MethodSettings, Parts
from covey.methods.rollout import Rollout, states_before
from covey.settings import setting


@dataclass(frozen=True)
class MinibatchSettings(MethodSettings):
    """ppo, trpo and qprop"""

    minibatch_size: int = setting(
        256, "The most steps of a worker's rollout in one gradient.", low=1
    )
    sequence_steps: int = setting(
        32, "With recurrence, minibatches hold runs of this many steps in order.", low=1
    )


class Minibatch(NamedTuple):
    """[S, N] samples: N runs of S steps. Without recurrence, S is 1."""

    inputs: tuple[dict[str, Tensor], Tensor, Tensor]
    """What a policy takes: observations, the state before them, and resets."""
    places: tuple[Tensor, Tensor]
    """Picks the samples out of any [T, B] tensor."""


class Dealer:
    def __init__(self, parts: Parts, settings: MinibatchSettings) -> None:
        steps, is_recurrent = settings.rollout_steps, parts.blueprint.network.recurrent
        self._run_length = min(settings.sequence_steps, steps) if is_recurrent else 1
        if steps % self._run_length:
            raise InputError(
                f"With recurrence, rollout_steps ({steps}) must be a multiple of sequence_steps "
                f"({settings.sequence_steps}). Change either."
            )

    def deal(self, rollout: Rollout, size: int, epochs: int, step: int) -> Iterator[Minibatch]:
        """Each epoch shuffles the runs and deals them into minibatches of near equal size."""
        rows, envs = rollout.rewards.shape
        # A run's last rollout may be cut short.
        length = max(size for size in range(1, self._run_length + 1) if rows % size == 0)
        runs = rows // length * envs
        count, states = min(runs, -(-rollout.steps // size)), states_before(rollout)
        rng = np.random.default_rng(step)  # so there is no generator to keep
        for _ in range(epochs):
            for chosen in torch.as_tensor(rng.permutation(runs)).tensor_split(count):
                firsts, columns = chosen // envs * length, chosen % envs
                places = (firsts + torch.arange(length).unsqueeze(1), columns)
                observations = {name: each[places] for name, each in rollout.observations.items()}
                inputs = observations, states[firsts, columns], rollout.reset[places]
                yield Minibatch(inputs, places)
