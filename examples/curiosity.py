"""A bonus of your own: the intrinsic curiosity module (Pathak et al. 2017).

It pays for what a forward model fails to predict. The prediction is made in features that an
inverse model learns, so they hold what the agent's actions affect and little else.

covey train FrozenLake-v1 --bonus examples/curiosity.py:Curiosity --set bonus_lr=0.01
"""

import torch
from gymnasium.spaces import Discrete, flatdim
from torch import nn
from torch.nn import functional


def mlp(inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 64), nn.ELU(), nn.Linear(64, outputs))


class Curiosity(nn.Module):
    """For Box or Discrete observations, and Box or Discrete actions."""

    def __init__(self, observation_space, action_space, features=16, scale=0.005, beta=0.2):
        super().__init__()
        self.observation_space, self.action_space = observation_space, action_space
        self.scale, self.beta = scale, beta
        self.encode = nn.Sequential(
            mlp(flatdim(observation_space), features),
            nn.LayerNorm(features, elementwise_affine=False),  # keeps the bonus on one scale
        )
        self.inverse_model = mlp(2 * features, flatdim(action_space))
        self.forward_model = mlp(features + flatdim(action_space), features)

    def reward(self, rollout):
        """[T, B]"""
        return self.scale * self._errors(rollout)[0]

    def loss(self, rollout):
        forward_errors, inverse_loss = self._errors(rollout)
        return self.beta * forward_errors.mean() + (1 - self.beta) * inverse_loss

    def _errors(self, rollout):
        before = self._features(rollout.observations["obs"])
        after = self._features(rollout.next_observations["obs"])
        guess = self.inverse_model(torch.cat([before, after], dim=2))
        if isinstance(self.action_space, Discrete):
            actions = functional.one_hot(rollout.actions, int(self.action_space.n)).float()
            inverse_loss = functional.cross_entropy(guess.flatten(0, 1), actions.flatten(0, 1))
        else:
            actions = rollout.actions.clamp(-1, 1)
            inverse_loss = functional.mse_loss(guess, actions)
        predicted = self.forward_model(torch.cat([before.detach(), actions], dim=2))
        return (predicted - after.detach()).square().mean(2) / 2, inverse_loss

    def _features(self, observations):
        space = self.observation_space
        if isinstance(space, Discrete):
            observations = functional.one_hot(observations - int(space.start), int(space.n))
        elif observations.dtype == torch.uint8:
            observations = observations / 255
        return self.encode(observations.float().flatten(2))


if __name__ == "__main__":
    import covey

    # A path so long that random play all but never reaches the reward at its end.
    path = {"desc": ["S" + "F" * 28 + "G"], "is_slippery": False}
    settings = {"bonus_lr": 0.01, "target_score": 0.9}
    run = covey.train("FrozenLake-v1", env_args=path, bonus=Curiosity, settings=settings)
    print(covey.evaluate(run.agent).mean)
