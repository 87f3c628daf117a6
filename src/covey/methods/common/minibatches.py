"""Minibatches of a rollout, for the methods that pass over it more than once."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from covey.data.rollout import Rollout, Rows, states_before
from covey.errors import InputError
from covey.methods.base import Estimate, Method
from covey.utils.settings import key_setting, setting, when


@dataclass(frozen=True)
class MinibatchSettings:
    """Minibatches"""

    minibatch_size: int = key_setting(
        256, "The most steps of a worker's rollout in one gradient.", low=1
    )
    sequence_steps: int = setting(
        32, "Steps in each ordered run of a minibatch.", low=1, needs=[when("recurrent", True)]
    )


class Minibatch(NamedTuple):
    """[S, N] samples: N runs of S steps. Without recurrence, S is 1."""

    inputs: tuple[dict[str, Tensor], Tensor, Tensor]
    """What a policy takes: observations, the state before them, and resets."""
    valid: Rows
    scale: float
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    """Divided by `scale`, as are the returns."""
    returns: Tensor


class MinibatchSampler:
    def __init__(self, method: Method) -> None:
        settings: Any = method.settings
        steps, is_recurrent = settings.rollout_steps, method.network.settings.recurrent
        self._run_length = min(settings.sequence_steps, steps) if is_recurrent else 1
        if steps % self._run_length:
            raise InputError(
                f"With recurrence, rollout_steps ({steps}) must be a multiple of sequence_steps "
                f"({settings.sequence_steps}).",
                "Change either.",
            )

    def sample(
        self, rollout: Rollout, estimate: Estimate, size: int, epochs: int, step: int
    ) -> Iterator[Minibatch]:
        rows, envs = rollout.rewards.shape
        # A run's last rollout may be cut short.
        length = max(size for size in range(1, self._run_length + 1) if rows % size == 0)
        states, (*_, advantages, returns, scale) = states_before(rollout), estimate
        fields = (rollout.actions, rollout.log_probs, advantages / scale, returns / scale)
        for chosen in self.shuffle(rollout, rows // length * envs, size, epochs, step):
            runs = torch.as_tensor(chosen)
            firsts, columns = runs // envs * length, runs % envs
            places = (firsts + torch.arange(length).unsqueeze(1), columns)
            observations = {name: field[places] for name, field in rollout.observations.items()}
            inputs = observations, states[firsts, columns], rollout.reset[places]
            valid = ... if rollout.valid_rows is ... else rollout.valid[places]
            yield Minibatch(inputs, valid, scale, *(field[places] for field in fields))

    def shuffle(
        self, rollout: Rollout, runs: int, size: int, epochs: int, step: int
    ) -> Iterator[NDArray[np.int64]]:
        """Each epoch shuffles the runs, and splits them into minibatches of near equal size."""
        rng = np.random.default_rng(step)  # so there is no generator to keep
        count = min(runs, -(-rollout.size // size))
        bounds = [runs * number // count for number in range(count + 1)]
        for _ in range(epochs):
            order = rng.permutation(runs)
            yield from (order[first:last] for first, last in pairwise(bounds))
