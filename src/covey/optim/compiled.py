"""Adam and Muon in kernels. They keep their statistics in the rules that they stand in for."""

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from torch import Tensor

from covey.kernels import updates
from covey.kernels.products import Floats, aligned_zeros
from covey.ops.matrices import ROUNDS, TERMS
from covey.optim.rules import Adam, Muon


class CompiledRules:
    """Muon's weights come first in a flat buffer, and Adam's after them."""

    def __init__(self, adam: Adam, muon: Muon | None, outputs: Sequence[slice], size: int) -> None:
        self._adam, self._muon, self._outputs = adam, muon, outputs
        self._settings = (*map(float, (*adam.betas, adam.eps)), adam.LONGEST_STEP)
        self._split = sum(muon.sizes) if muon else 0
        self._gains, self._update = np.ones(size, np.float32), aligned_zeros(self._split)
        self._layers = []
        for (rows, columns), end in (
            zip(muon.shapes, accumulate(muon.sizes), strict=True) if muon else ()
        ):
            shape = updates.spare_shape(rows, columns)
            spare = aligned_zeros(math.prod(shape)).reshape(shape)
            self._layers.append((slice(end - rows * columns, end), rows, spare))

    def norm(self, gradient: Tensor) -> float:
        return math.sqrt(updates.squared_norm(gradient.numpy()))

    def apply(
        self, weights: Tensor, gradient: Tensor, shrink: float, lr: float, output_scale: float
    ) -> None:
        flat, slopes, rest = weights.numpy(), gradient.numpy(), slice(self._split, None)
        mean, square, count = (statistic.numpy() for statistic in self._adam.statistics.values())
        count[()] = done = int(count) + 1
        for span in self._outputs:
            self._gains[span] = output_scale
        arrays = flat[rest], slopes[rest], mean, square, self._gains[rest]
        updates.adam(*arrays, shrink, lr, done, self._settings)
        if self._muon:
            self._apply_muon(self._muon, flat, slopes[: self._split], shrink, lr)

    def _apply_muon(
        self, muon: Muon, weights: Floats, gradient: Floats, shrink: float, lr: float
    ) -> None:
        settings, update = muon.settings, self._update
        velocity = muon.statistics["muon.velocity"].numpy()
        square = updates.nesterov(gradient, velocity, shrink, float(settings.muon_momentum), update)
        rate, decay = muon.rate(lr, square), float(settings.muon_weight_decay)
        for span, rows, spare in self._layers:
            updates.orthogonal_step(
                weights[span], update[span], rows, spare, TERMS, ROUNDS, rate, decay
            )
