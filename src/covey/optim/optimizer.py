"""An optimiser that keeps all of a network's weights in one flat buffer."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from covey.ops.flat import flatten_in_place, views_like
from covey.ops.host import write
from covey.optim.rules import Adam, Muon, RMSProp, Rule
from covey.optim.settings import OptimizerSettings
from covey.utils.heartbeat import heartbeat

if TYPE_CHECKING:  # Numba is slow to load
    from covey.optim.compiled import CompiledRules

_LARGEST_COMPILED = 256  # a matrix's shorter side


class Optimizer:
    """Updates `weights`, the one true copy, which a sync mode may move to shared memory.

    The network's own parameters become views of a private copy that changes only on `pull`, so
    no other worker's update can land between a forward pass and its backward pass. Gradients are
    private too. `combine` joins this worker's gradient with those of workers in step with it.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        settings: OptimizerSettings,
        hidden_matrices: Sequence[nn.Parameter] = (),
        *,
        combine: Callable[[Tensor], Tensor] = lambda gradient: gradient,
    ) -> None:
        self.settings = settings
        self._combine = combine
        matrices = list(hidden_matrices) if settings.optimizer == "muon" else []
        others = [
            parameter
            for parameter in parameters
            if all(parameter is not taken for taken in matrices)
        ]
        matrices, others = ([p for p in group if p.requires_grad] for group in (matrices, others))
        self.parameters = matrices + others

        split = sum(matrix.numel() for matrix in matrices)
        size = split + sum(weight.numel() for weight in others)
        elementwise = RMSProp if settings.optimizer == "rmsprop" else Adam
        self._rules: list[tuple[Rule, slice]] = [
            (elementwise(size - split, settings), slice(split, size))
        ]
        if matrices:
            shapes = [(len(matrix), matrix[0].numel()) for matrix in matrices]
            self._rules.append((Muon(shapes, settings), slice(0, split)))

        self._working_copy = flatten_in_place(self.parameters)
        self.weights = self._working_copy.clone()
        self._gradient = torch.empty(size)
        self.gradient_views = views_like(self.parameters, self._gradient)
        """Each parameter's part of the flat gradient."""
        self.may_compile = False
        self._outputs: list[slice] = []
        self.output_scale: Callable[[], float] = lambda: 1.0

    def mark_outputs(self, outputs: Sequence[nn.Parameter], scale: Callable[[], float]) -> None:
        """Name the weights of a last layer that predicts in reward units.

        They then learn as if they predicted in multiples of `scale()`. That equals PopArt (van
        Hasselt et al. 2016, Proposition 2), but rescales no weight when the scale changes, so it
        needs no lock and no care for a target network.
        """
        self.output_scale = scale
        ends = accumulate(parameter.numel() for parameter in self.parameters)
        self._outputs = [
            slice(end - parameter.numel(), end)
            for parameter, end in zip(self.parameters, ends, strict=True)
            if any(parameter is output for output in outputs)
        ]

    @property
    def has_outputs(self) -> bool:
        return bool(self._outputs)

    def scale_outputs(self, flat: Tensor, factor: float) -> Tensor:
        """Multiply their entries of a flat buffer, in place."""
        values = flat.numpy() if flat.is_cpu else flat  # NumPy slices far quicker
        for span in self._outputs:
            values[span] *= factor
        return flat

    @property
    def statistics(self) -> dict[str, Tensor]:
        return {
            name: statistic
            for rule, _ in self._rules
            for name, statistic in rule.statistics.items()
        }

    def pull(self) -> None:
        """Bring the network up to date with `weights`."""
        write(self._working_copy, self.weights.numpy() if self.weights.is_cpu else self.weights)

    def push(self) -> None:
        """Make `weights` what the network has now."""
        self.weights.copy_(self._working_copy)

    def try_out(self, weights: Tensor) -> None:
        """Give the network other weights until the next `pull`."""
        self._working_copy.copy_(weights)

    def gradient(self, loss: Tensor) -> Tensor:
        """The flat gradient of `loss`, in a buffer that the next call reuses."""
        # The graph is kept for another optimiser that may take its share of the same loss.
        parts = torch.autograd.grad(
            loss, self.parameters, retain_graph=True, materialize_grads=True
        )
        for view, part in zip(self.gradient_views, parts, strict=True):
            view.copy_(part)
        return self.written_gradient()

    def written_gradient(self) -> Tensor:
        """The flat gradient, once all of `gradient_views` have been written."""
        return (
            self.scale_outputs(self._gradient, self.output_scale())
            if self._outputs
            else self._gradient
        )

    def step(
        self, gradient: Tensor, lr_scale: float = 1.0, output_scale: float = 1.0
    ) -> dict[str, float]:
        """Clip a flat gradient and apply it. One that is not finite is dropped untouched."""
        heartbeat.beat()
        apply, lr = self.compiled.step if self.compiled else self._step, self.settings.lr * lr_scale
        return step_metrics(lr, apply(self.weights, self._combine(gradient), lr, output_scale))

    def minimize(self, loss: Tensor, lr_scale: float = 1.0) -> dict[str, float]:
        return self.step(self.gradient(loss), lr_scale, self.output_scale())

    def _step(self, weights: Tensor, gradient: Tensor, lr: float, output_scale: float) -> float:
        norm = float(gradient.norm())
        if not math.isfinite(norm):
            return norm
        if norm > self.settings.max_grad_norm:
            gradient = gradient * (self.settings.max_grad_norm / norm)
        (elementwise, span), *others = self._rules
        moved = torch.zeros_like(weights) if self._outputs else weights
        elementwise.apply(moved[span], gradient[span], lr)
        if self._outputs:
            weights[span].add_(self.scale_outputs(moved, output_scale)[span])
        for rule, span in others:
            rule.apply(weights[span], gradient[span], lr)
        return norm

    @cached_property
    def compiled(self) -> "CompiledRules | None":
        first, *others = (rule for rule, _ in self._rules)
        muon = next((rule for rule in others if isinstance(rule, Muon)), None)
        is_small = muon is None or max(map(min, muon.shapes)) <= _LARGEST_COMPILED
        if not (self.may_compile and self.weights.is_cpu and isinstance(first, Adam) and is_small):
            return None
        from covey.optim.compiled import CompiledRules

        return CompiledRules(first, muon, self.settings, self._outputs, len(self.weights))


def step_metrics(lr: float, norm: float) -> dict[str, float]:
    if not math.isfinite(norm):
        return {"lr": lr, "dropped_updates": 1.0}
    return {"lr": lr, "dropped_updates": 0.0, "grad_norm": norm}
