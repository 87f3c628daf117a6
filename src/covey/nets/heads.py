"""Heads turn features into a value or, with any mask, into a distribution over actions."""

import math

import torch
from torch import Tensor, nn

from covey.nets.layers import is_outline, orthogonal
from covey.nets.return_scale import ReturnDeviation
from covey.nets.settings import NetworkSettings
from covey.ops.distributions import Categorical, Gaussian, Joint, MultiCategorical, Squashed
from covey.spaces import ActionDecoder

POLICY_GAIN = 0.01  # so that the first policy is near uniform, whatever it sees
LOG_STD_RANGE = (-10.0, 2.0)


class ValueHead(nn.Module):
    """Predicts values in reward units, from a layer that works in standardised ones."""

    def __init__(self, features_dim: int, settings: NetworkSettings) -> None:
        super().__init__()
        # Normalised features cannot shrink to undo large first values.
        gain = 0.01 if settings.normalize_features else 1.0
        self.linear = orthogonal(nn.Linear(features_dim, 1), gain)
        self.scale = ReturnDeviation(settings.normalize_returns)

    def forward(self, features: Tensor) -> Tensor:
        return self.scale.in_reward_units(self.linear(features).squeeze(-1))


class _Columns(nn.Module):
    def __init__(self, columns: slice) -> None:
        super().__init__()
        self._columns = columns

    def forward(self, features: Tensor) -> Tensor:
        return features[..., self._columns]


def _layer(features_dim: int | None, size: int, columns: slice) -> nn.Module:
    if features_dim is None:
        return _Columns(columns)
    return orthogonal(nn.Linear(features_dim, size), POLICY_GAIN)


class CategoricalHead(nn.Module):
    def __init__(self, features_dim: int | None, actions: int) -> None:
        super().__init__()
        self.logits = _layer(features_dim, actions, slice(actions))

    def forward(self, features: Tensor, mask: Tensor | None) -> Categorical:
        return Categorical(self.logits(features)).masked(mask)


class MultiCategoricalHead(nn.Module):
    """Lays the choices' logits out as a table, padded to the choice with the most options."""

    places: Tensor
    exists: Tensor

    def __init__(self, features_dim: int | None, choices: list[int]) -> None:
        super().__init__()
        self.logits = _layer(features_dim, sum(choices), slice(sum(choices)))
        if is_outline():
            return
        counts, options = torch.tensor(choices).unsqueeze(1), torch.arange(max(choices))
        places = counts.cumsum(0) - counts + options.minimum(counts - 1)
        self.register_buffer("places", places, persistent=False)
        self.register_buffer("exists", options < counts, persistent=False)

    def forward(self, features: Tensor, mask: Tensor | None) -> MultiCategorical:
        legal = self.exists if mask is None else self.exists & mask[..., self.places]
        return MultiCategorical(Categorical(self.logits(features)[..., self.places]).masked(legal))


class GaussianHead(nn.Module):
    """The noise is learned but does not depend on the observation, unlike in the A3C paper."""

    def __init__(self, features_dim: int | None, size: int, initial_std: float) -> None:
        super().__init__()
        self.mean = _layer(features_dim, size, slice(-size, None))
        self.log_std = nn.Parameter(torch.full((size,), math.log(initial_std)))

    def forward(self, features: Tensor, mask: Tensor | None) -> Gaussian:
        # A copy, so that a distribution stays what it was when the weights move on.
        return Gaussian(self.mean(features), self.log_std.clone())


class SquashedHead(nn.Module):
    """The tanh of a Gaussian whose noise depends on the observation."""

    def __init__(self, features_dim: int, size: int, initial_std: float) -> None:
        super().__init__()
        self.moments = orthogonal(nn.Linear(features_dim, 2 * size), POLICY_GAIN)
        self.first_log_std = math.log(initial_std)

    def forward(self, features: Tensor, mask: Tensor | None) -> Squashed:
        mean, log_std = self.moments(features).chunk(2, dim=-1)
        return Squashed(Gaussian(mean, (log_std + self.first_log_std).clamp(*LOG_STD_RANGE)))


class MixedHead(nn.Module):
    """Discrete choices beside continuous numbers."""

    def __init__(
        self, features_dim: int | None, actions: ActionDecoder, initial_std: float
    ) -> None:
        super().__init__()
        self.choices = MultiCategoricalHead(features_dim, actions.choices)
        self.numbers = GaussianHead(features_dim, actions.numbers, initial_std)
        self.widths = (len(actions.choices), actions.numbers)

    def forward(self, features: Tensor, mask: Tensor | None) -> Joint:
        return Joint((self.choices(features, mask), self.numbers(features, mask)), self.widths)


def build_action_head(
    features_dim: int | None, actions: ActionDecoder, settings: NetworkSettings
) -> nn.Module:
    """With no `features_dim` it has no layer: the features are the logits, and then the means."""
    if actions.is_one_choice:
        return CategoricalHead(features_dim, actions.choices[0])
    if not actions.numbers:
        return MultiCategoricalHead(features_dim, actions.choices)
    if not actions.choices:
        return GaussianHead(features_dim, actions.numbers, settings.initial_std)
    return MixedHead(features_dim, actions, settings.initial_std)
