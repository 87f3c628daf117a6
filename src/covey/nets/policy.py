"""The policy: all that acting, evaluation and a model file need."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from covey.nets.cores import Core, build_core
from covey.nets.encoders import Encoder
from covey.nets.heads import ValueHead, build_action_head
from covey.nets.inputs import ScaledInput, build_input, critic_only_fields
from covey.nets.moments import Gather
from covey.nets.settings import NetworkSettings
from covey.nets.spec import PolicySpec
from covey.nets.user_encoder import UserEncoder
from covey.ops import Distribution
from covey.spaces import MASK, ActionDecoder, ObservationReader, Observations

Fields: TypeAlias = Mapping[str, Tensor]
"""Observations, as a tensor for each field."""
Encode: TypeAlias = Callable[[Fields], Tensor]
"""A policy's inputs and encoder, or a quicker stand-in for them, on [B, ...] observations."""


class Choice(NamedTuple):
    """What an actor makes of [B] observations."""

    actions: NDArray[Any]
    log_probs: NDArray[np.float32]
    state: Tensor


class Actor(Protocol):
    """Chooses actions during training. A `Policy` is one; exploration may wrap it in another."""

    def initial_state(self, batch: int) -> Tensor: ...

    def act(
        self, observations: Observations, state: Tensor, rng: np.random.Generator | None
    ) -> Choice:
        """Draw actions with `rng`. Without one, take the likeliest."""


@runtime_checkable
class RewardListener(Protocol):
    """An actor that must be told each reward."""

    def hear(self, state: Tensor, rewards: Tensor) -> Tensor:
        """The state that `act` gave, with the [B] rewards of its actions."""


class Prediction(NamedTuple):
    """What a policy makes of [T, B] observations."""

    distribution: Distribution
    values: Tensor
    states: Tensor
    """[T, B, ...]: after each row, before any clearing."""


@dataclass(frozen=True)
class NoOptions:
    pass


class Policy(nn.Module):
    """An actor and a critic. It takes observations as `Envs` give them, the mask among them.

    `state` is what a policy carries from step to step, a row for each environment. An episode
    starts with zeros. Without recurrence the rows are empty.
    """

    kind: ClassVar[str] = ""
    """What a model file calls a subclass. This, and every attribute's name, is a stored key."""
    Options: ClassVar[type] = NoOptions
    """The group of its method's settings that shape it, which a model file keeps."""
    has_critic = True
    sees_reward = False
    export_obstacle = ""

    def __init__(
        self,
        spec: PolicySpec,
        head: Callable[[int], nn.Module] | None = None,
        core: Callable[[int, NetworkSettings], Core] = build_core,
    ) -> None:
        """`head` and `core` build those parts from the number of features that they will get."""
        super().__init__()
        spaces, settings, encoder = spec.spaces, spec.network, spec.encoder
        self.spaces, self.settings = spaces, settings
        self._reader = ObservationReader(spaces.observation)
        self.field_names = [field.name for field in self._reader.fields]
        self.inputs = nn.ModuleList(
            build_input(field, settings, encoder is not None) for field in self._reader.fields
        )
        self._plugin = encoder
        self.hidden_fields = critic_only_fields(self._reader.fields, settings.critic_only or ())
        """The names of those that only the critic sees."""
        self.encoder = self.build_encoder(settings, is_actors=True)
        self.core = core(self.encoder.features_dim, settings)
        size = self.core.features_dim
        self.actor = (
            head(size) if head else build_action_head(size, ActionDecoder(spaces.action), settings)
        )
        if self.has_critic:
            self.critic = ValueHead(size, settings)
        self.memory_size = self.core.state_size
        if settings.separate_critic and self.has_critic:
            self.critic_encoder = self.build_encoder(settings)
            self.critic_core = build_core(self.critic_encoder.features_dim, settings)
            self.memory_size += self.critic_core.state_size

    def initial_state(self, batch: int) -> Tensor:
        return torch.zeros(batch, self.memory_size)

    def forward(
        self, observations: Fields, state: Tensor | None = None, reset: Tensor | None = None
    ) -> Prediction:
        """Unroll over [T, B, ...] observations from `state`, cleared after rows with `reset`."""
        features, states = self.features(observations, state, reset)
        distribution = self.actor(features, observations.get(MASK))
        if self.settings.separate_critic:
            features, own = self.critic_features(observations, state, reset)
            states = torch.cat([states, own], dim=2)
        return Prediction(distribution, self._state_values(features, distribution), states)

    def distribution(
        self, observations: Fields, state: Tensor | None = None, reset: Tensor | None = None
    ) -> Distribution:
        """`forward`, at no cost for the critic."""
        features, _ = self.features(observations, state, reset)
        distribution: Distribution = self.actor(features, observations.get(MASK))
        return distribution

    def features(
        self, observations: Fields, state: Tensor | None, reset: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """What the action head gets, and the core's states."""
        seen = self._in_rows(self.encode(observations), observations)
        state = self.initial_state(seen.shape[1]) if state is None else state
        features, states = self.core(seen, state[:, : self.core.state_size], reset)
        return features, states

    def critic_features(
        self, observations: Fields, state: Tensor | None, reset: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The same for a separate critic."""
        seen = self._in_rows(self.critic_encoder(self.scale_rows(observations)), observations)
        state = self.initial_state(seen.shape[1]) if state is None else state
        own = state[:, self.core.state_size : self.memory_size]
        features, states = self.critic_core(seen, own, reset)
        return features, states

    def encode(self, observations: Fields) -> Tensor:
        """[T * B, features]: the encoder's view of [T, B, ...] observations."""
        return self.see({name: rows.flatten(0, 1) for name, rows in observations.items()})

    def value(self, observations: Fields, state: Tensor) -> Tensor:
        """[T, B], as a user is told them."""
        return self.critic.scale.limit(self(observations, state).values)

    @torch.inference_mode()
    def act(
        self,
        observations: Observations,
        state: Tensor,
        rng: np.random.Generator | None,
        encode: Encode | None = None,
    ) -> Choice:
        tensors = {name: torch.from_numpy(rows) for name, rows in observations.items()}
        actions, log_probs, state = self.decide(tensors, state, rng, encode or self.see)
        return Choice(actions.numpy(), log_probs.numpy(), state)

    def decide(
        self, observations: Fields, state: Tensor, rng: np.random.Generator | None, encode: Encode
    ) -> tuple[Tensor, Tensor, Tensor]:
        """`act` in tensors alone, so that it can be exported."""
        distribution, state = self._consider(observations, state, encode)
        return *self._choose(distribution, rng), state

    def see(self, observations: Fields) -> Tensor:
        """The encoder's view of [B, ...] observations."""
        features: Tensor = self.encoder(self._scale(observations, self.hidden_fields))
        return features

    def observe(self, observations: Fields, gather: Gather) -> None:
        """Update the input statistics from [T, B, ...] observations."""
        for name, scaler in zip(self.field_names, self.inputs, strict=True):
            if isinstance(scaler, ScaledInput):
                scaler.observe(observations[name], gather)

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that Muon may take: neither heads nor biases."""
        return [
            weight
            for name, weight in self.named_parameters()
            if weight.ndim > 1 and name.partition(".")[0].endswith(("encoder", "core"))
        ]

    def critic_parameters(self) -> list[nn.Parameter]:
        """The weights that serve the value alone."""
        return [weight for name, weight in self.named_parameters() if name.startswith("critic")]

    def scale_rows(self, observations: Fields) -> list[Tensor]:
        """[T * B, ...] for every field of [T, B, ...] observations, as a critic takes them."""
        return self._scale({name: rows.flatten(0, 1) for name, rows in observations.items()})

    def build_encoder(
        self, settings: NetworkSettings, is_actors: bool = False
    ) -> Encoder | UserEncoder:
        pairs = zip(self._reader.fields, self.inputs, strict=True)
        seen = [pair for pair in pairs if not (is_actors and pair[0].name in self.hidden_fields)]
        shapes: list[Any] = [scaler.shape for _, scaler in seen]
        if self._plugin is None:
            return Encoder(shapes, settings)
        blanks = [torch.zeros(2, *shape) for shape in shapes]
        blanks = [blank.permute(0, 3, 1, 2) if blank.ndim == 4 else blank for blank in blanks]
        return UserEncoder(self._plugin, [field for field, _ in seen], blanks)

    def _choose(
        self, distribution: Distribution, rng: np.random.Generator | None
    ) -> tuple[Tensor, Tensor]:
        actions = distribution.mode() if rng is None else distribution.sample(rng)
        return actions, distribution.log_prob(actions)

    def _consider(
        self, observations: Fields, state: Tensor, encode: Encode
    ) -> tuple[Distribution, Tensor]:
        """One row of `forward`, without the value."""
        features = encode(observations)
        if self.settings.recurrent:
            split = self.core.state_size
            [features], [memory] = self.core(features[None], state[:, :split], None)
            if self.settings.separate_critic:  # whose memory must keep up
                seen = self.critic_encoder(self._scale(observations))
                _, [own] = self.critic_core(seen[None], state[:, split:], None)
                memory = torch.cat([memory, own], dim=1)
            state = memory
        return self.actor(features, observations.get(MASK)), state

    def _state_values(self, features: Tensor, distribution: Distribution) -> Tensor:
        values: Tensor = self.critic(features)
        return values

    def _in_rows(self, features: Tensor, observations: Fields) -> Tensor:
        time_and_batch = observations[self.field_names[0]].shape[:2]
        return features.reshape(*time_and_batch, features.shape[1])

    def _scale(self, observations: Fields, unseen: Collection[str] = ()) -> list[Tensor]:
        pairs = zip(self.field_names, self.inputs, strict=True)
        return [scaler(observations[name]) for name, scaler in pairs if name not in unseen]
