"""UNREAL (Jaderberg et al. 2017): A3C with an LSTM, and three more tasks on its recent past.

Pixel control learns to change each part of the picture. Value replay fits the critic again on old
sequences. Reward prediction names the sign of the next reward, from steps of which half have one.
All three shape the features that the policy uses.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from covey import ops
from covey.methods.a3c import AsynchronousSettings, advantage_terms
from covey.methods.actor_critic import descend
from covey.methods.interfaces import Metrics, State, Sync
from covey.methods.method import Method, Parts
from covey.methods.replaying import Replayer, ReplaySettings
from covey.methods.rollout import Rollout
from covey.nets import Actor
from covey.nets.layers import orthogonal
from covey.nets.pixel_control import PixelControl
from covey.nets.recalling import OUTCOMES, RecallingPolicy, RecallSettings
from covey.ops.losses import huber_loss
from covey.settings import setting
from covey.spaces import ActionDecoder, Field, ObservationReader, Spaces

if TYPE_CHECKING:
    from covey.memory.replay import Sequences
    from covey.memory.sum_tree import Slots

_FRAMES_BEFORE_A_REWARD, _REWARD_UNITS = 3, 128


@dataclass(frozen=True)
class UnrealSettings(RecallSettings, ReplaySettings, AsynchronousSettings):
    """unreal"""

    pixel_weight: float = setting(0.01, "Weight of pixel control, summed over cells.", low=0)
    pixel_gamma: float = setting(0.9, "Pixel control's discount.", low=0, high=1)
    value_replay_weight: float = setting(1.0, "Weight of value replay.", low=0)
    reward_weight: float = setting(1.0, "Weight of reward prediction.", low=0)
    replayed_steps: int = setting(
        20, "Steps in a replayed sequence. batch_size steps make up a batch.", low=1, high=1000
    )


def _picture_to_control(spaces: Spaces) -> Field | None:
    pictures = (each for each in ObservationReader(spaces.observation).fields if each.image_shape)
    return next(pictures, None) if ActionDecoder(spaces.action).is_one_choice else None


def notes_on_pixel_control(spaces: Spaces) -> list[str]:
    if _picture_to_control(spaces):
        return []
    return [
        "Pixel control needs pictures and one discrete choice, so unreal runs only reward "
        "prediction and value replay here."
    ]


class Unreal(Method):
    Settings = UnrealSettings
    settings: UnrealSettings
    network: RecallingPolicy

    def __init__(self, parts: Parts, settings: UnrealSettings, sync: Sync) -> None:
        super().__init__(parts, settings, sync)
        network, spaces = self.network, parts.blueprint.spaces
        self._replayer = Replayer(
            parts, settings, sync, settings.replayed_steps, replays_sequences=True
        )
        self.replay = self._replayer.replay
        seen = _FRAMES_BEFORE_A_REWARD * network.encoder.features_dim
        self.reward_head = nn.Sequential(
            orthogonal(nn.Linear(seen, _REWARD_UNITS)),
            nn.ReLU(),
            orthogonal(nn.Linear(_REWARD_UNITS, 3), gain=0.01),
        )
        heads, self.pixel_head = list(self.reward_head.parameters()), None
        if picture := _picture_to_control(spaces):
            [actions] = ActionDecoder(spaces.action).choices
            features = network.core.features_dim
            self.pixel_head = PixelControl(picture, parts.frame_stack, features, actions)
            heads += self.pixel_head.parameters()
        self.optimizer.members["auxiliary_"] = sync.optimizer(heads, parts.optimization)

    def actor(self, step: int) -> Actor:
        return self.policy if self.settings.sees_reward else super().actor(step)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.observe(rollout)
        self._replayer.add(rollout)
        told = {OUTCOMES: rollout.states[..., self.network.memory_size :]}
        terms = advantage_terms(self, replace(rollout, observations=rollout.observations | told))
        losses, rng = [], np.random.default_rng((step, self.sync.worker, 1))

        def add_losses(slots: "Slots") -> Metrics:
            loss, metrics = self.auxiliary_loss(slots, rng)
            losses.append(loss)
            return metrics

        metrics = self._replayer.learn(rollout.steps, step, add_losses)
        loss = self._replayer.mean_loss(losses, rollout.steps)
        return descend(self, step, *terms, other_losses=[loss]) | metrics

    def auxiliary_loss(self, slots: "Slots", rng: np.random.Generator) -> tuple[Tensor, Metrics]:
        """The weighted sum of the tasks' losses. A task with no weight costs nothing."""
        settings, total, metrics = self.settings, torch.zeros(()), {}
        count = max(1, len(slots) // settings.replayed_steps)

        def add(name: str, weight: float, losses: Tensor) -> None:
            nonlocal total
            total = total + weight * losses.mean()
            metrics[name] = losses.mean().item()

        controls_pixels = self.pixel_head and settings.pixel_weight
        if controls_pixels or settings.value_replay_weight:
            runs = self.replay.sequences(rng.choice(slots, count), settings.replayed_steps)
            observations, features = self._replay_through(runs)
            add(
                "value_replay_loss", settings.value_replay_weight, self.value_losses(runs, features)
            )
            if controls_pixels:
                losses = self.pixel_losses(runs, observations, features)
                add("pixel_loss", settings.pixel_weight, losses)
        if settings.reward_weight:
            losses = self.reward_losses(*self.draw_rewards(count, rng))
            add("reward_loss", settings.reward_weight, losses)
        return total, metrics

    def value_losses(self, runs: "Sequences", features: Tensor) -> Tensor:
        critic = self.network.critic
        values = critic.limit(critic(features))
        returns = _returns(runs, runs.rewards[..., None], values[..., None], self.settings.gamma)
        unit = critic.unit
        losses = huber_loss(values[:-1] / unit, returns[..., 0] / unit, critic.error_limit)
        return losses[runs.is_real]

    def pixel_losses(
        self, runs: "Sequences", observations: dict[str, Tensor], features: Tensor
    ) -> Tensor:
        assert self.pixel_head
        q, rewards = self.pixel_head(features), self.pixel_head.rewards(observations)
        returns = _returns(runs, rewards, q.detach().amax(-1), self.settings.pixel_gamma)
        taken = runs.actions.long()[..., None, None].expand(*rewards.shape, 1)
        return ops.value_loss(q[:-1].gather(-1, taken)[..., 0], returns).sum(-1)[runs.is_real]

    def draw_rewards(self, count: int, rng: np.random.Generator) -> tuple["Slots", Tensor]:
        """Steps of which half have a reward, if there are both kinds, and those rewards."""
        slots, rewards = self.replay.every_step()
        kinds = [each for each in map(np.flatnonzero, (rewards == 0, rewards != 0)) if len(each)]
        chosen = [rng.choice(kinds[kind]) for kind in rng.integers(len(kinds), size=count)]
        return slots[chosen], torch.from_numpy(rewards[chosen])

    def reward_losses(self, slots: "Slots", rewards: Tensor) -> Tensor:
        frames = self.replay.observations(self.replay.lead_ups(slots, _FRAMES_BEFORE_A_REWARD).T)
        logits = self.reward_head(self.network.encode(frames).reshape(len(slots), -1))
        return -ops.Categorical(logits).log_prob(rewards.sign() + 1)

    def state(self) -> State:
        return super().state() | self._replayer.state()

    def _replay_through(self, runs: "Sequences") -> tuple[dict[str, Tensor], Tensor]:
        """The sequences' observations, and the features of an LSTM that starts from zero."""
        outcomes = self.network.outcomes(runs.actions, runs.rewards)
        told = {OUTCOMES: torch.cat([outcomes, outcomes[:1]])}  # nothing follows the last row
        observations = self.replay.observations(runs.slots)
        return observations, self.network.features(observations | told, None, None)[0]


def _returns(runs: "Sequences", rewards: Tensor, values: Tensor, gamma: float) -> Tensor:
    """[S, N, K] rewards to the end of each sequence, and then the last of its S + 1 `values`."""
    is_last = ~torch.cat([runs.is_real[1:], torch.zeros_like(runs.is_real[:1])])
    ends = (each[..., None].expand_as(rewards).flatten(1) for each in (runs.terminated, is_last))
    values = values.detach().flatten(1)
    excess = ops.generalized_advantages(
        rewards.flatten(1), values[:-1], values[1:], next(ends), next(ends), gamma, 1.0
    )
    return (values[:-1] + excess).view_as(rewards)
