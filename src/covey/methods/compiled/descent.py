"""A network's whole training on a rollout, which can go on beside another's."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from torch import nn

from covey.kernels.dense import PANEL
from covey.kernels.descent import SUMS, Objective, descend
from covey.kernels.layers import ACTIVATIONS
from covey.kernels.losses import Indices
from covey.kernels.products import NOTHING, Floats, aligned_zeros
from covey.nets.heads import GaussianHead
from covey.optim import Optimizer
from covey.utils.heartbeat import heartbeat

_MOST_PRODUCTS = 10**9  # forward, in one call: meanwhile there is no sign of life


class Descent:
    """For a plain chain of dense layers, whose optimiser is its own and one worker's."""

    def __init__(
        self, trunk: nn.Module, head: nn.Module, activation: str, optimizer: Optimizer
    ) -> None:
        linears = [
            part for part in (*trunk.modules(), *head.modules()) if isinstance(part, nn.Linear)
        ]
        layers = [
            [one.weight.storage_offset(), one.bias.storage_offset(), *one.weight.shape]
            for one in linears
        ]
        log_std_at = head.log_std.storage_offset() if isinstance(head, GaussianHead) else 0
        self._layers = np.array(layers, np.int64)
        self._network = self._layers, int(log_std_at), ACTIVATIONS.index(activation)
        self._optimizer, self._spare = optimizer, NOTHING.reshape(0, 0)

    def __call__(
        self,
        rows: Floats,
        objective: Objective,
        batches: Sequence[Indices],
        weights: Sequence[float],
        lr: float,
    ) -> NDArray[np.float64]:
        """For each batch, the sums from `differentiate` and the gradient's norm."""
        optimizer, counts = self._optimizer, list(map(len, batches))
        size = (max(counts) // PANEL + 1) * PANEL * self._layers[:, 2:].max()
        if size > self._spare.shape[1]:
            self._spare = aligned_zeros((3 * len(self._layers) + 1) * size).reshape(-1, size)
        assert optimizer.compiled
        rules = optimizer.compiled.arguments(optimizer.weights, optimizer.written_gradient(), 1.0)
        network, results = (*self._network, self._spare), np.zeros((len(batches), SUMS + 1))
        at_once = max(1, _MOST_PRODUCTS // (len(optimizer.weights) * max(PANEL, *counts)))
        for first in range(0, len(batches), at_once):
            some = slice(first, first + at_once)
            order = np.concatenate(batches[some]), np.cumsum(counts[some]), np.array(weights[some])
            descend(network, rules, lr, rows, objective, order, results[some])
            heartbeat.beat()
        return results
