"""A separate critic's whole training on a rollout, which can go on beside the actor's."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from torch import nn

from covey.data.metrics import Metrics
from covey.kernels.dense import PANEL
from covey.kernels.layers import ACTIVATIONS
from covey.kernels.losses import Indices
from covey.kernels.products import NOTHING, Floats, aligned_zeros
from covey.kernels.regression import regress
from covey.nets import Policy
from covey.optim.optimizer import Optimizer, step_metrics


class CriticFit:
    def __init__(self, policy: Policy, optimizer: Optimizer) -> None:
        parts = (*policy.critic_encoder.modules(), policy.critic.linear)
        linears = [part for part in parts if isinstance(part, nn.Linear)]
        self._layers = np.array(
            [
                [one.weight.storage_offset(), one.bias.storage_offset(), *one.weight.shape]
                for one in linears
            ]
        )
        self._activation = ACTIVATIONS.index(policy.settings.activation)
        self._optimizer, self._spare = optimizer, NOTHING.reshape(0, 0)

    @staticmethod
    def suits(policy: Policy, optimizer: Optimizer) -> bool:
        """Asked where no other worker has a say in the optimiser's steps."""
        is_plain = type(optimizer) is Optimizer and not policy.settings.normalize_features
        return is_plain and bool(optimizer.compiled)

    def prepare(
        self,
        data: tuple[Floats, Floats, float],
        batches: Sequence[Indices],
        weights: list[float],
        lr_scale: float,
    ) -> tuple[Callable[[], None], Callable[[], list[Metrics]]]:
        """The training, which needs no lock on Python, and what then gives each step's metrics."""
        optimizer, counts = self._optimizer, np.array([len(batch) for batch in batches])
        if (
            size := (max(counts) + PANEL) // PANEL * PANEL * self._layers[:, 2:].max()
        ) > self._spare.shape[1]:
            self._spare = aligned_zeros((3 * len(self._layers) + 1) * size).reshape(-1, size)
        assert optimizer.compiled
        rules = optimizer.compiled.arguments(optimizer.weights, optimizer.written_gradient(), 1.0)
        lr, results = optimizer.settings.lr * lr_scale, np.zeros((len(batches), 2))
        network = self._layers, self._activation, self._spare
        order = np.concatenate(batches), counts.cumsum(), np.array(weights, np.float64)

        def metrics() -> list[Metrics]:
            return [
                {f"critic_{name}": value for name, value in step_metrics(lr, norm).items()}
                | {"value_loss": loss / max(1, count)}
                for (loss, norm), count in zip(results.tolist(), counts.tolist(), strict=True)
            ]

        return partial(regress, network, rules, lr, data, order, results), metrics
