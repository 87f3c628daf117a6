"""UNREAL (Jaderberg et al. 2017): A3C with an LSTM, and three more tasks on its recent past.

Pixel control learns to change each part of the image. Value replay fits the critic again on old
sequences. Reward prediction names the sign of the next reward, from steps of which half have one.
All three shape the features that the policy uses.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from covey import ops
from covey.data.metrics import Metrics
from covey.data.rollout import Rollout
from covey.data.transitions import Sequences, Slots, Transitions
from covey.methods.a3c import AdvantageActorCritic, AdvantageSettings
from covey.methods.common.gradient import Loss
from covey.methods.common.replay import ExperienceReplay, ReplaySettings
from covey.methods.unreal.network import OUTCOMES, RecallSettings, UnrealPolicy
from covey.methods.unreal.pixel_control import PixelControl
from covey.nets import Actor
from covey.nets.layers import orthogonal
from covey.ops.losses import huber_loss
from covey.spaces import ActionDecoder, Field, ObservationReader, Spaces
from covey.utils.settings import setting

_FRAMES_BEFORE_A_REWARD, _REWARD_UNITS = 3, 128


@dataclass(frozen=True)
class UnrealSettings(AdvantageSettings, RecallSettings, ReplaySettings):
    """UNREAL's auxiliary tasks"""

    pixel_weight: float = setting(0.01, "Weight of pixel control, summed over cells.", low=0)
    pixel_gamma: float = setting(0.9, "Pixel control's discount.", low=0, high=1)
    value_replay_weight: float = setting(1.0, "Weight of value replay.", low=0)
    reward_weight: float = setting(1.0, "Weight of reward prediction.", low=0)
    replayed_steps: int = setting(
        20, "Steps in a replayed sequence. batch_size steps make up a batch.", low=1, high=1000
    )


def _image_to_control(spaces: Spaces) -> Field | None:
    images = (field for field in ObservationReader(spaces.observation).fields if field.image_shape)
    return next(images, None) if ActionDecoder(spaces.action).is_one_choice else None


class Unreal(AdvantageActorCritic):
    """a3c-lstm with auxiliary tasks from replay (Jaderberg et al. 2017)."""

    Settings, policy_class, defaults_from = UnrealSettings, UnrealPolicy, ("a3c", "a3c-lstm")
    fixed_settings: ClassVar = {"recurrent": True, "separate_critic": False}
    settings: UnrealSettings
    network: UnrealPolicy

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        network, spaces = self.network, self.network.spaces
        self.replay = ExperienceReplay(self, self.settings.replayed_steps, replays_sequences=True)
        seen = _FRAMES_BEFORE_A_REWARD * network.encoder.features_dim
        self.reward_head = nn.Sequential(
            orthogonal(nn.Linear(seen, _REWARD_UNITS)),
            nn.ReLU(),
            orthogonal(nn.Linear(_REWARD_UNITS, 3), gain=0.01),
        )
        heads, self.pixel_head = list(self.reward_head.parameters()), None
        if image := _image_to_control(spaces):
            [actions] = ActionDecoder(spaces.action).choices
            features = network.core.features_dim
            self.pixel_head = PixelControl(image, self.spec.frame_stack, features, actions)
            heads += self.pixel_head.parameters()
        self.optimizer.members["auxiliary_"] = self.sync.optimizer(heads, self.spec.optimization)

    @classmethod
    def notes_on_spaces(cls, spaces: Spaces) -> list[str]:
        if _image_to_control(spaces):
            return []
        return [
            "Pixel control needs images and one discrete choice, so unreal runs only reward "
            "prediction and value replay here."
        ]

    def actor(self, step: int) -> Actor:
        return self.policy if self.settings.sees_reward else super().actor(step)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.replay.add(rollout)
        return self.gradient_step(self.joint_loss, rollout, step)

    def joint_loss(self, rollout: Rollout, step: int) -> Loss:
        told = {OUTCOMES: rollout.states[..., self.network.memory_size :]}
        loss = self.loss(replace(rollout, observations=rollout.observations | told), step)
        rng = np.random.default_rng((step, self.sync.worker, 1))
        batches = self.replay.sample(rollout.steps, step)
        auxiliary = [self.auxiliary_loss(batch, rng) for batch in batches]
        return loss.plus(*self.replay.average(auxiliary, rollout.steps))

    def auxiliary_loss(
        self, batch: Transitions, rng: np.random.Generator
    ) -> tuple[Metrics, Tensor]:
        """The weighted sum of the tasks' losses. A task with no weight costs nothing."""
        settings, total, metrics = self.settings, torch.zeros(()), {}
        count = max(1, len(batch) // settings.replayed_steps)

        def add(name: str, weight: float, losses: Tensor) -> None:
            nonlocal total
            total = total + weight * losses.mean()
            metrics[name] = losses.mean().item()

        controls_pixels = self.pixel_head and settings.pixel_weight
        if controls_pixels or settings.value_replay_weight:
            runs = self.replay.buffer.sequences(rng.choice(batch.slots, count), batch.n_step)
            features = self._features_of(runs)
            value_losses = self.value_losses(runs, features)
            add("value_replay_loss", settings.value_replay_weight, value_losses)
            if controls_pixels:
                add("pixel_loss", settings.pixel_weight, self.pixel_losses(runs, features))
        if settings.reward_weight:
            losses = self.reward_losses(*self.draw_rewards(count, rng))
            add("reward_loss", settings.reward_weight, losses)
        return metrics, total

    def value_losses(self, runs: Sequences, features: Tensor) -> Tensor:
        scale = self.network.critic.scale
        values = scale.limit(self.network.critic(features))
        returns = _returns(runs, runs.rewards[..., None], values[..., None], self.settings.gamma)
        size = scale.size()
        return huber_loss(values[:-1] / size, returns[..., 0] / size, scale.error_limit)[runs.valid]

    def pixel_losses(self, runs: Sequences, features: Tensor) -> Tensor:
        assert self.pixel_head
        q, rewards = self.pixel_head(features), self.pixel_head.rewards(runs.observations)
        returns = _returns(runs, rewards, q.detach().amax(-1), self.settings.pixel_gamma)
        taken = runs.actions.long()[..., None, None].expand(*rewards.shape, 1)
        return ops.value_loss(q[:-1].gather(-1, taken)[..., 0], returns).sum(-1)[runs.valid]

    def draw_rewards(self, count: int, rng: np.random.Generator) -> tuple[Slots, Tensor]:
        """Steps of which half have a reward, if there are both kinds, and those rewards."""
        slots, rewards = self.replay.buffer.every_step()
        kinds = [
            indices for indices in map(np.flatnonzero, (rewards == 0, rewards != 0)) if len(indices)
        ]
        chosen = [rng.choice(kinds[kind]) for kind in rng.integers(len(kinds), size=count)]
        return slots[chosen], torch.from_numpy(rewards[chosen])

    def reward_losses(self, slots: Slots, rewards: Tensor) -> Tensor:
        buffer = self.replay.buffer
        frames = buffer.observations(buffer.lead_ups(slots, _FRAMES_BEFORE_A_REWARD).T)
        logits = self.reward_head(self.network.encode(frames).reshape(len(slots), -1))
        return -ops.Categorical(logits).log_prob(rewards.sign() + 1)

    def _features_of(self, runs: Sequences) -> Tensor:
        """Those of an LSTM that starts from zero."""
        outcomes = self.network.outcomes(runs.actions, runs.rewards)
        told = {OUTCOMES: torch.cat([outcomes, outcomes[:1]])}  # nothing follows the last row
        return self.network.features(runs.observations | told, None, None)[0]


def _returns(runs: Sequences, rewards: Tensor, values: Tensor, gamma: float) -> Tensor:
    """[S, N, K] rewards to the end of each sequence, and then the last of its S + 1 `values`."""
    is_last = ~torch.cat([runs.valid[1:], torch.zeros_like(runs.valid[:1])])
    ends = (flags[..., None].expand_as(rewards).flatten(1) for flags in (runs.terminated, is_last))
    values = values.detach().flatten(1)
    excess = ops.generalized_advantages(
        rewards.flatten(1), values[:-1], values[1:], next(ends), next(ends), gamma, 1.0
    )
    return (values[:-1] + excess).view_as(rewards)
