"""Proximal policy optimisation (Schulman et al. 2017).

Several epochs of minibatch steps on one rollout. The objective stops rewarding a change once an
action's probability has moved `clip_range` from what it was when the action was drawn.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from covey import ops
from covey.errors import InputError
from covey.methods.actor_critic import ActorCriticSettings, descend
from covey.methods.interfaces import Metrics, Sync, mean_metrics
from covey.methods.method import Method, Parts
from covey.methods.rollout import Rollout, states_before
from covey.settings import setting


@dataclass(frozen=True)
class PPOSettings(ActorCriticSettings):
    """ppo"""

    epochs: int = setting(4, "Passes over each rollout.", low=1, high=1000)
    minibatch_size: int = setting(
        256, "The most steps of a worker's rollout in one gradient.", low=1
    )
    clip_range: float = setting(0.2, "How far a probability's ratio may stray from 1.", above=0)
    anneal_clip: bool = setting(False, "clip_range falls with the learning rate.")
    standardize_advantages: bool = setting(
        True, "Give each minibatch's advantages mean 0 and deviation 1."
    )
    sequence_steps: int = setting(
        32, "With recurrence, minibatches hold runs of this many steps in order.", low=1
    )


class Minibatch(NamedTuple):
    """[S, N] samples: N runs of S steps. Without recurrence, S is 1."""

    observations: dict[str, Tensor]
    initial_state: Tensor
    reset: Tensor
    actions: Tensor
    old_log_probs: Tensor
    advantages: Tensor
    returns: Tensor


class PPO(Method):
    Settings = PPOSettings
    settings: PPOSettings

    def __init__(self, parts: Parts, settings: PPOSettings, sync: Sync) -> None:
        steps = settings.rollout_steps
        self._run_length = (
            min(settings.sequence_steps, steps) if parts.blueprint.network.recurrent else 1
        )
        if steps % self._run_length:
            raise InputError(
                f"With recurrence, rollout_steps ({steps}) must be a multiple of sequence_steps "
                f"({settings.sequence_steps}). Change either."
            )
        super().__init__(parts, settings, sync)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        settings = self.settings
        with torch.no_grad():
            _, values, next_values = self.unroll(rollout)
        advantages = ops.generalized_advantages(
            rollout.rewards,
            values,
            next_values,
            rollout.terminated,
            rollout.truncated,
            settings.gamma,
            settings.gae_lambda,
        )
        returns = advantages + values
        unit = self.observe_returns(returns)

        minibatches = self._minibatches(rollout, advantages / unit, returns / unit, step)
        history = [self._step(minibatch, unit, step) for minibatch in minibatches]
        self.observe(rollout)  # only now, so that the first minibatch sees what the actor saw
        return mean_metrics(history)

    def _step(self, batch: Minibatch, unit: float, step: int) -> Metrics:
        settings = self.settings
        self.optimizer.pull()
        distribution, values, _ = self.network(batch.observations, batch.initial_state, batch.reset)
        log_ratios = distribution.log_prob(batch.actions) - batch.old_log_probs
        ratios = log_ratios.clamp(max=20).exp()  # an overflow would cost the whole minibatch

        advantages = batch.advantages
        if settings.standardize_advantages and advantages.numel() > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        clip_range = settings.clip_range * (settings.decay(step) if settings.anneal_clip else 1)
        metrics = descend(
            self,
            step,
            ops.clipped_surrogate_loss(ratios, advantages, clip_range),
            ops.value_loss(values / unit, batch.returns),
            distribution.entropy(),
        )
        change = ratios.detach() - 1
        return metrics | {
            "kl": (change - log_ratios.detach()).mean().item(),
            "clipped_share": (change.abs() > clip_range).float().mean().item(),
        }

    def _minibatches(
        self, rollout: Rollout, advantages: Tensor, returns: Tensor, step: int
    ) -> Iterator[Minibatch]:
        """Each epoch shuffles the runs and deals them into minibatches of near equal size."""
        length, (rows, envs) = self._run_length, rollout.rewards.shape
        runs = rows // length * envs
        count = min(runs, -(-rollout.steps // self.settings.minibatch_size))
        states = states_before(rollout)
        fields = (rollout.reset, rollout.actions, rollout.log_probs, advantages, returns)
        rng = np.random.default_rng(step)  # so there is no generator to keep
        for _ in range(self.settings.epochs):
            for chosen in torch.as_tensor(rng.permutation(runs)).tensor_split(count):
                places = (
                    chosen // envs * length + torch.arange(length).unsqueeze(1),
                    chosen % envs,
                )
                yield Minibatch(
                    {name: each[places] for name, each in rollout.observations.items()},
                    states[places[0][0], places[1]],
                    *(each[places] for each in fields),
                )
