"""An optimiser's step as one kernel, which keeps its statistics in the rules that it stands for."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from torch import Tensor

from covey.kernels import updates
from covey.kernels.products import NOTHING, aligned_zeros
from covey.ops.matrices import ROUNDS, TERMS
from covey.optim.rules import Adam, Muon
from covey.optim.settings import OptimizerSettings


class CompiledRules:
    """Muon's weights come first in a flat buffer, and Adam's after them."""

    def __init__(
        self,
        adam: Adam,
        muon: Muon | None,
        settings: OptimizerSettings,
        outputs: Sequence[slice],
        size: int,
    ) -> None:
        self._adam, self._muon, self._outputs = adam, muon.statistics if muon else {}, outputs
        shapes, sizes = (muon.shapes, muon.sizes) if muon else ([], [])
        spares = [updates.spare_size(*shape) for shape in shapes]
        columns = [rows for rows, _ in shapes], list(accumulate(sizes)), list(accumulate(spares))
        self._matrices = np.array(columns, np.int64).T.copy()
        self._gains, self._places = np.ones(size, np.float32), list[int]()
        self._spares = aligned_zeros(sum(sizes)), aligned_zeros(sum(spares))
        of_adam = *adam.betas, adam.eps, adam.LONGEST_STEP
        of_muon = settings.muon_lr_ratio, settings.muon_momentum, settings.muon_weight_decay
        groups = (tuple(map(float, group)) for group in (of_adam, (*of_muon, Muon.USUAL_DECAY)))
        self._settings = *groups, TERMS, ROUNDS, float(settings.max_grad_norm)

    def arguments(self, weights: Tensor, gradient: Tensor, output_scale: float) -> tuple[Any, ...]:
        """All that `updates.step` takes but the rate."""
        for span in self._outputs:
            self._gains[span] = output_scale
        tensors = weights, gradient, *self._adam.statistics.values(), *self._muon.values()
        places = list(map(Tensor.data_ptr, tensors))
        if places != self._places:  # a sync mode may move them
            flat, slopes, mean, square, count, *of_muon = map(Tensor.numpy, tensors)
            velocity, usual, *_ = *of_muon, NOTHING, NOTHING
            arrays = flat, slopes, self._gains, mean, square, velocity, usual, *self._spares
            self._arguments = arrays, count.reshape(1), self._matrices, self._settings
            self._places = places
        return self._arguments

    def step(self, weights: Tensor, gradient: Tensor, lr: float, output_scale: float) -> float:
        """Returns the gradient's norm."""
        return updates.step(self.arguments(weights, gradient, output_scale), lr)
