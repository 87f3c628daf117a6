"""The policy: all that acting, evaluation and a model file need."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from covey.nets.encoders import Encoder
from covey.nets.heads import ValueHead, build_action_head
from covey.nets.inputs import ScaledInput, build_input
from covey.nets.moments import Gather
from covey.nets.settings import NetworkSettings
from covey.ops import Categorical, Distribution
from covey.spaces import ObservationReader, Observations, Spaces


class Actor(Protocol):
    """Chooses actions during training. A `Policy` is one; exploration may wrap it in another."""

    def initial_state(self, batch: int) -> Tensor: ...

    def act(
        self, observations: Observations, state: Tensor, rng: np.random.Generator
    ) -> tuple[NDArray[Any], Tensor]: ...


class Prediction(NamedTuple):
    """What a policy makes of [T, B] observations."""

    distribution: Distribution
    values: Tensor


class Policy(nn.Module):
    """An actor and a critic on one encoder. It takes observations as `Envs` give them.

    `state` is what a policy carries from step to step, a row for each environment. This one is
    feed-forward, so its rows are empty.
    """

    def __init__(self, spaces: Spaces, settings: NetworkSettings) -> None:
        super().__init__()
        self.spaces = spaces
        self.settings = settings
        fields = ObservationReader(spaces.observation).fields
        inputs = [build_input(field, settings) for field in fields]
        self.field_names = [field.name for field in fields]
        self.inputs = nn.ModuleList(inputs)
        self.encoder = Encoder([each.shape for each in inputs], settings)
        self.actor = build_action_head(self.encoder.features_dim, spaces.action, settings)
        self.critic = ValueHead(self.encoder.features_dim, settings.normalize_returns)

    def initial_state(self, batch: int) -> Tensor:
        return torch.zeros(batch, 0)

    def forward(self, observations: Mapping[str, Tensor]) -> Prediction:
        """Action distributions and values for [T, B, ...] observations."""
        time_and_batch = observations[self.field_names[0]].shape[:2]
        features = self._encode({name: rows.flatten(0, 1) for name, rows in observations.items()})
        features = features.unflatten(0, time_and_batch)
        return Prediction(self.actor(features), self.critic(features))

    @torch.inference_mode()
    def act(
        self,
        observations: Observations,
        state: Tensor,
        rng: np.random.Generator | None,
        mask: Tensor | None = None,
    ) -> tuple[NDArray[Any], Tensor]:
        """Actions for [B, ...] observations, and the next state.

        They are drawn with `rng`; without one, each is the likeliest. `mask` is true for the
        discrete actions that are legal.
        """
        tensors = {name: torch.from_numpy(rows) for name, rows in observations.items()}
        distribution = self.actor(self._encode(tensors))
        if mask is not None:
            distribution = Categorical(distribution.logits.masked_fill(~mask, -torch.inf))
        actions = distribution.mode() if rng is None else distribution.sample(rng)
        return actions.numpy(), state

    def observe(self, observations: Mapping[str, Tensor], gather: Gather) -> None:
        """Update the input statistics from [T, B, ...] observations."""
        for name, scaler in zip(self.field_names, self.inputs, strict=True):
            if isinstance(scaler, ScaledInput):
                scaler.observe(observations[name], gather)

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that Muon may take: neither heads nor biases."""
        return [weight for weight in self.encoder.parameters() if weight.ndim > 1]

    def _encode(self, observations: Mapping[str, Tensor]) -> Tensor:
        pairs = zip(self.field_names, self.inputs, strict=True)
        features: Tensor = self.encoder([scaler(observations[name]) for name, scaler in pairs])
        return features
