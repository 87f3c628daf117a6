"""Update rules. Each moves a flat run of weights, in place, by a flat gradient.

Under Hogwild the weights and the `statistics` are shared memory that other workers write at the
same moment. Those races are intended (Recht et al. 2011): at worst one loses part of an update.
A sync mode may move a statistic to other memory, so rules keep no views of them.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from covey.ops.matrices import orthogonalize
from covey.optim.settings import OptimizerSettings


class Rule(Protocol):
    statistics: dict[str, Tensor]

    def apply(self, weights: Tensor, gradient: Tensor, lr: float) -> None: ...


class RMSProp:
    """As in Mnih et al. 2016, with epsilon inside the root. PyTorch's has it outside."""

    def __init__(self, size: int, settings: OptimizerSettings) -> None:
        self.decay, self.eps = settings.rmsprop_decay, settings.rmsprop_eps
        self.statistics = {"rmsprop.square": torch.zeros(size)}
        if settings.rmsprop_centered:
            self.statistics["rmsprop.mean"] = torch.zeros(size)

    def apply(self, weights: Tensor, gradient: Tensor, lr: float) -> None:
        square = self.statistics["rmsprop.square"]
        # Dividing by our own copy bounds the step even if another worker overwrites our write.
        updated = square.lerp(gradient.square(), 1 - self.decay)
        square.copy_(updated)
        if (mean := self.statistics.get("rmsprop.mean")) is not None:
            updated.sub_(mean.lerp_(gradient, 1 - self.decay).square()).clamp_(min=0)
        weights.addcdiv_(gradient, updated.add_(self.eps).sqrt_(), value=-lr)


class Adam:
    """Kingma and Ba 2015. The step count is a statistic too, so workers share it."""

    # On its usual betas Adam never steps further than 7.3 times the rate. A race that keeps a
    # write to the mean and loses its twin to the square could step 1 / eps times it.
    LONGEST_STEP = 10.0

    def __init__(self, size: int, settings: OptimizerSettings) -> None:
        self.betas, self.eps = settings.adam_betas, settings.adam_eps
        self.statistics = {
            "adam.mean": torch.zeros(size),
            "adam.square": torch.zeros(size),
            "adam.count": torch.zeros((), dtype=torch.int64),
        }

    def apply(self, weights: Tensor, gradient: Tensor, lr: float) -> None:
        mean, square, count = self.statistics.values()
        mean_decay, square_decay = self.betas
        updates = int(count.add_(1))
        square.lerp_(gradient.square(), 1 - square_decay)
        mean.lerp_(gradient, 1 - mean_decay)
        root = (square / (1 - square_decay**updates)).sqrt_().add_(self.eps)
        step = (mean / (1 - mean_decay**updates)).div_(root)
        weights.sub_(step.clamp_(-self.LONGEST_STEP, self.LONGEST_STEP), alpha=lr)


class Muon:
    """Jordan et al. 2024: momentum, with each layer's update made orthogonal.

    `shapes` gives each layer as (outputs, everything else). Unlike the original, the update of a
    tall layer is not scaled up by its aspect ratio.
    """

    USUAL_DECAY = 0.999

    def __init__(self, shapes: Sequence[tuple[int, int]], settings: OptimizerSettings) -> None:
        self.shapes, self.settings = shapes, settings
        self.sizes = [rows * columns for rows, columns in shapes]
        self.statistics = {"muon.velocity": torch.zeros(sum(self.sizes))}
        if settings.muon_damping:
            self.statistics["muon.usual"] = torch.zeros(2)

    def apply(self, weights: Tensor, gradient: Tensor, lr: float) -> None:
        velocity, momentum = self.statistics["muon.velocity"], self.settings.muon_momentum
        torch.add(gradient, velocity, alpha=momentum, out=velocity)
        update = gradient.add(velocity, alpha=momentum)
        rate = lr * self.settings.muon_lr_ratio
        if self.settings.muon_damping:
            rate *= self._damping(update)
        for layer, shape in zip(update.split(self.sizes), self.shapes, strict=True):
            layer.view(shape).copy_(orthogonalize(layer.view(shape)))
        weights.sub_(update.add_(weights, alpha=self.settings.muon_weight_decay), alpha=rate)

    def _damping(self, update: Tensor) -> float:
        """This update's length over the usual one, up to 1.

        An orthogonal update is as long for noise as for signal, so once a task is solved and the
        gradient fades, plain Muon wanders at full speed until the policy fails again.
        """
        usual, square = self.statistics["muon.usual"], update.dot(update).item()
        usual.lerp_(usual.new_tensor([square, 1]), 1 - self.USUAL_DECAY)
        mean_square, weight = usual.tolist()  # as in Adam, the weight undoes the start from zero
        return 1.0 if square * weight >= mean_square else math.sqrt(square * weight / mean_square)
