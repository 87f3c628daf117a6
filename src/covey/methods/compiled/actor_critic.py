"""The actor and the critic, their shared loss, and advantages."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from covey.data.metrics import Metrics, explained_variance
from covey.data.rollout import Rollout
from covey.kernels import losses
from covey.kernels.products import Floats
from covey.methods.compiled.learner import CompiledLearner
from covey.nets.compiled.distributions import CompiledGaussian, CompiledSoftmax
from covey.nets.heads import CategoricalHead, GaussianHead, MultiCategoricalHead
from covey.spaces import MASK, ActionDecoder


class Samples(NamedTuple):
    """Rows of a rollout, laid end to end."""

    actions: NDArray[Any]
    legal: NDArray[np.bool_]
    log_probs: Floats
    advantages: Floats
    """Divided by the returns' scale, as are the returns."""
    returns: Floats


class CompiledActorCritic(CompiledLearner):
    def __init__(self, method: Any) -> None:
        super().__init__(method)
        policy, head = self.policy, self.policy.actor
        self.distribution: CompiledGaussian | CompiledSoftmax
        if isinstance(head, GaussianHead):
            self.distribution = CompiledGaussian(head, self.gradients)
        else:
            self.distribution = CompiledSoftmax(ActionDecoder(policy.spaces.action).choices)
        self.critic_trunk = getattr(policy, "critic_encoder", policy.encoder)
        if policy.settings.separate_critic:
            critic = self.network(self.critic_trunk, policy.critic)
            self.networks = [self.network(policy.encoder, head), critic]
        else:
            self.networks = [self.network(policy.encoder, head, policy.critic)]

    @staticmethod
    def suits(method: Any) -> bool:
        return isinstance(
            method.network.actor, CategoricalHead | MultiCategoricalHead | GaussianHead
        )

    def forward(self, rows: Floats) -> list[Floats]:
        """The action head's outputs, and the [N, 1] standardised values."""
        actor, *critic = self.networks
        return [*actor(self.inputs.shown(rows)), *(critic[0](rows) if critic else ())]

    def backward(self, *gradients: Floats) -> None:
        """Of what `forward` gave."""
        if len(self.networks) == 1:
            self.networks[0].backward(*gradients)
            return
        for network, gradient in zip(self.networks, gradients, strict=True):
            network.backward(gradient)

    def all_rows(self, rollout: Rollout) -> Floats:
        """The inputs of its rows, then of row T, and then of its final observations."""
        self.inputs.refresh()
        parts = rollout.observations, rollout.last_observations, rollout.final_observations
        return np.concatenate([self.rows(observations) for observations in parts])

    def estimate(
        self, rollout: Rollout, standardized: Floats
    ) -> tuple[Samples, Floats, float, Metrics]:
        """`Method.estimate_advantages`, from the critic's outputs for `all_rows`.

        Returns every row's sample and value, and the scale of the returns.
        """
        method, scale, rewards = self.method, self.policy.critic.scale, rollout.rewards.numpy()
        deviation, mean = scale.units()
        values = standardized.ravel() * deviation + mean
        method.observe_rewards(scale, rollout.rewards)
        low, high = scale.bounds()
        np.minimum(np.maximum(values, low, out=values), high, out=values)

        steps, envs = rewards.shape
        own, finals = values[: (steps + 1) * envs].reshape(-1, envs), values[(steps + 1) * envs :]
        ends = rollout.terminated.numpy(), rollout.truncated.numpy()
        advantages = np.empty_like(rewards)
        discounts = float(self.settings.gamma), float(self.settings.gae_lambda)
        losses.advantages(rewards, own, finals, *ends, *discounts, advantages)
        values, advantages = values[: rewards.size], advantages.ravel()
        returns, valid = advantages + values, valid_rows(rollout)
        metrics = explained_variance(values[valid], returns[valid])
        size = method.observe_returns(torch.from_numpy(returns[valid]))

        actions, log_probs = rollout.actions.numpy(), rollout.log_probs.numpy().ravel()
        masks = rollout.observations.get(MASK)
        legal = np.ones(rewards.size, bool) if masks is None else masks.numpy()
        actions, legal = actions.reshape(rewards.size, -1), legal.reshape(rewards.size, -1)
        samples = Samples(actions, legal, log_probs, advantages / size, returns / size)
        return samples, values, size, metrics


def means(sums: Metrics, samples: int) -> Metrics:
    return {name: total / max(1, samples) for name, total in sums.items()}


def valid_rows(rollout: Rollout) -> Any:
    """An index into its rows, laid end to end."""
    if rollout.valid_rows is ...:
        return slice(rollout.size)
    return np.flatnonzero(rollout.valid.numpy())
