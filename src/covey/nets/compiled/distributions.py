"""What a head's outputs stand for, with the way back to their gradient."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.kernels import losses
from covey.kernels.products import NOTHING, Floats
from covey.nets.compiled.dense import Gradients
from covey.nets.heads import LOG_STD_RANGE, GaussianHead, SquashedHead


class CompiledSoftmax:
    """One discrete choice, or several side by side."""

    def __init__(self, choices: list[int]) -> None:
        self.bounds, self.log_std = np.cumsum([0, *choices]), (NOTHING, NOTHING)

    def evaluate(self, logits: Floats, actions: NDArray[Any], legal: Any) -> tuple[Floats, float]:
        """The actions' log-probabilities and the sum of the entropies. `logits` is spent."""
        actions, chances = actions.reshape(-1, len(self.bounds) - 1), np.empty_like(logits)
        log_probs = np.empty(len(logits), np.float32)
        entropy = losses.softmax_forward(logits, legal, self.bounds, actions, log_probs, chances)
        self._kept = logits, chances, self.bounds, actions
        return log_probs, entropy

    def backward(self, of_log_probs: Floats, of_entropy: float) -> Floats:
        losses.softmax_backward(*self._kept, of_log_probs, of_entropy)
        return self._kept[0]


class CompiledGaussian:
    def __init__(self, head: GaussianHead, gradients: Gradients) -> None:
        self.log_std = head.log_std.detach().numpy(), gradients[head.log_std].numpy()
        """And its gradient."""
        self.bounds = np.zeros(0, np.int64)

    def evaluate(self, means: Floats, actions: NDArray[Any], legal: Any) -> tuple[Floats, float]:
        self._kept, log_probs = means, np.empty(len(means), np.float32)
        return log_probs, losses.gaussian_forward(means, self.log_std[0], actions, log_probs)

    def backward(self, of_log_probs: Floats, of_entropy: float) -> Floats:
        losses.gaussian_backward(
            self._kept, self.log_std[0], of_log_probs, of_entropy, self.log_std[1]
        )
        return self._kept


class CompiledSquashed:
    def __init__(self, head: SquashedHead) -> None:
        self._range = (LOG_STD_RANGE[0], head.first_log_std, LOG_STD_RANGE[1])

    def draw(self, moments: Floats, rng: np.random.Generator | None) -> tuple[Floats, Floats]:
        """Actions and their log-densities. Without `rng`, the median."""
        shape = len(moments), moments.shape[1] // 2
        noise = (
            np.zeros(shape, np.float32) if rng is None else rng.standard_normal(shape, np.float32)
        )
        actions, log_probs = np.empty_like(noise), np.empty(len(noise), np.float32)
        self._kept = moments, self._range, noise, actions
        losses.squashed_forward(*self._kept, log_probs)
        return actions, log_probs

    def backward(self, of_actions: Floats, of_log_prob: float) -> Floats:
        losses.squashed_backward(*self._kept, of_actions, of_log_prob)
        return self._kept[0]
