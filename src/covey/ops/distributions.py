"""Action distributions. Unlike torch.distributions, they draw from a generator passed in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
_NEARLY_ONE = 1 - 1e-6
_NEVER = -1e9  # a logit of minus infinity would make the entropy NaN


class Distribution(Protocol):
    """A batch of distributions. `log_prob` and `entropy` give one number for each."""

    def sample(self, rng: np.random.Generator) -> Tensor: ...

    def mode(self) -> Tensor: ...

    def log_prob(self, actions: Tensor) -> Tensor: ...

    def entropy(self) -> Tensor: ...


@dataclass(frozen=True)
class Categorical:
    """A softmax over `logits`, shaped [..., actions]."""

    logits: Tensor

    def masked(self, legal: Tensor | None) -> "Categorical":
        """The same, with no probability where `legal` is false."""
        return self if legal is None else Categorical(self.logits.where(legal, _NEVER))

    def sample(self, rng: np.random.Generator) -> Tensor:
        # The largest logit after Gumbel noise is a draw from the softmax.
        noise = torch.from_numpy(rng.gumbel(size=self.logits.shape))
        return (self.logits + noise).argmax(-1)

    def mode(self) -> Tensor:
        return self.logits.argmax(-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.logits.log_softmax(-1).gather(-1, actions.long().unsqueeze(-1)).squeeze(-1)

    def entropy(self) -> Tensor:
        log_probs = self.logits.log_softmax(-1)
        return -(log_probs.exp() * log_probs).sum(-1)


@dataclass(frozen=True)
class Gaussian:
    """Independent normals: `mean` is [..., size] and `log_std` broadcasts to it."""

    mean: Tensor
    log_std: Tensor

    def sample(self, rng: np.random.Generator) -> Tensor:
        noise = torch.from_numpy(rng.standard_normal(self.mean.shape, np.float32))
        return self.mean + self.log_std.exp() * noise

    def mode(self) -> Tensor:
        return self.mean

    def log_prob(self, actions: Tensor) -> Tensor:
        deviations = (actions - self.mean) / self.log_std.exp()
        return (-0.5 * deviations.square() - self.log_std - _HALF_LOG_TWO_PI).sum(-1)

    def entropy(self) -> Tensor:
        return (self.log_std + 0.5 + _HALF_LOG_TWO_PI).expand_as(self.mean).sum(-1)


@dataclass(frozen=True)
class Squashed:
    """The tanh of a Gaussian's draw (Haarnoja et al. 2018)."""

    inner: Gaussian

    def draw(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Actions and their log-densities, through both of which gradients flow."""
        drawn = self.inner.sample(rng)
        return drawn.tanh(), self.inner.log_prob(drawn) - _log_tanh_slope(drawn)

    def sample(self, rng: np.random.Generator) -> Tensor:
        return self.inner.sample(rng).tanh()

    def mode(self) -> Tensor:
        """In fact the median."""
        return self.inner.mean.tanh()

    def log_prob(self, actions: Tensor) -> Tensor:
        drawn = actions.clamp(-_NEARLY_ONE, _NEARLY_ONE).atanh()
        return self.inner.log_prob(drawn) - _log_tanh_slope(drawn)

    def entropy(self) -> Tensor:
        """It has no closed form. This takes tanh to be straight around the mean."""
        return self.inner.entropy() + _log_tanh_slope(self.inner.mean)


def _log_tanh_slope(x: Tensor) -> Tensor:
    """Σ log(1 - tanh² x), in a form that stays finite where tanh rounds to 1."""
    return 2 * (math.log(2) - x - torch.nn.functional.softplus(-2 * x)).sum(-1)


@dataclass(frozen=True)
class MultiCategorical:
    """Several independent choices. `each` has logits shaped [..., choices, options]."""

    choices: Categorical

    def sample(self, rng: np.random.Generator) -> Tensor:
        return self.choices.sample(rng)

    def mode(self) -> Tensor:
        return self.choices.mode()

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.choices.log_prob(actions).sum(-1)

    def entropy(self) -> Tensor:
        return self.choices.entropy().sum(-1)


@dataclass(frozen=True)
class Joint:
    """Independent parts, drawn side by side into one row of floats. `widths` are theirs."""

    parts: Sequence[Distribution]
    widths: Sequence[int]

    def sample(self, rng: np.random.Generator) -> Tensor:
        return torch.cat([part.sample(rng).float() for part in self.parts], dim=-1)

    def mode(self) -> Tensor:
        return torch.cat([part.mode().float() for part in self.parts], dim=-1)

    def log_prob(self, actions: Tensor) -> Tensor:
        pairs = zip(self.parts, actions.split(list(self.widths), dim=-1), strict=True)
        return torch.stack([part.log_prob(columns) for part, columns in pairs]).sum(0)

    def entropy(self) -> Tensor:
        return torch.stack([part.entropy() for part in self.parts]).sum(0)
