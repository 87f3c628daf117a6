"""Networks of dense layers alone, which learn as well as act in kernels."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from covey.kernels import dense
from covey.kernels.dense import LINEAR, PANEL
from covey.kernels.layers import ACTIVATIONS, SILU
from covey.kernels.products import NOTHING, Floats, aligned_zeros

Gradients: TypeAlias = Mapping[Any, Tensor]
"""Where each parameter's gradient goes."""


_CHUNK = 512


class DenseNetwork:
    """A trunk and its heads, from [N, features] rows to each head's [N, outputs].

    It reads the modules' own weights, and `backward` writes to `gradients`. Without a head, the
    trunk's features are its outputs.
    """

    def __init__(
        self,
        features: int,
        trunk: nn.Module,
        heads: Sequence[nn.Module | None],
        gradients: Gradients | None = None,
    ) -> None:
        self._features, self._panels, self._buffers = features, -1, _Buffers()
        self._trunk = _layers_of(trunk, features, gradients or {})
        size = self._trunk[-1].units if self._trunk else features
        self._heads = [_layers_of(head, size, gradients or {}) if head else [] for head in heads]
        self._sizes = [head[-1].units if head else size for head in self._heads]

    def __call__(self, rows: Floats) -> list[Floats]:
        self._count = count = len(rows)
        if (panels := -(-count // PANEL)) != self._panels:
            self._allocate(panels)
        seen, outputs = self._inputs, []
        dense.to_panels(rows, seen)
        for layer in self._trunk:
            seen = layer.forward(seen)
        for head, size in zip(self._heads, self._sizes, strict=True):
            values = seen
            for layer in head:
                values = layer.forward(values)
            outputs.append(np.empty((count, size), np.float32))
            dense.from_panels(values, outputs[-1])
        return outputs

    def predict(self, rows: Floats) -> Floats:
        """The first head's outputs, even for more rows than the cache holds."""
        if len(rows) <= _CHUNK:
            return self(rows)[0]
        starts = range(0, len(rows), _CHUNK)
        return np.concatenate([self(rows[start : start + _CHUNK])[0] for start in starts])

    def backward(self, *of_outputs: Floats, trunk_share: float = 1.0) -> None:
        """The weights' gradients for the last call. Rows left off the end count as zeros."""
        self._backward(of_outputs, trunk_share, to_inputs=False)

    def input_gradient(self, *of_outputs: Floats) -> Floats:
        """That of the last call's rows. The weights' gradients are left alone."""
        of_rows = np.empty((self._count, self._features), np.float32)
        dense.from_panels(self._backward(of_outputs, 1.0, to_inputs=True), of_rows)
        return of_rows

    def _backward(
        self, of_outputs: Sequence[Floats], trunk_share: float, to_inputs: bool
    ) -> Floats:
        total = NOTHING
        for head, rows, gradient in zip(self._heads, of_outputs, self._of_outputs, strict=True):
            dense.to_panels(rows, gradient)
            for layer in reversed(head):
                gradient = layer.backward(gradient, not to_inputs, True)
            total = np.add(total, gradient, out=total) if len(total) else gradient
        if trunk_share != 1:
            total *= trunk_share
        for layer in reversed(self._trunk):
            total = layer.backward(total, not to_inputs, to_inputs or layer is not self._trunk[0])
        return total

    def _allocate(self, panels: int) -> None:
        self._panels, samples = panels, panels * PANEL
        self._inputs = self._buffers(0, samples * self._features)
        self._of_outputs = [
            self._buffers(1 + n, samples * size) for n, size in enumerate(self._sizes)
        ]
        for layers in (self._trunk, *self._heads):
            for layer in layers:
                layer.allocate(samples)


class _Buffers:
    """Numbered arrays that grow as needed. Batches differ in size, and new memory is slow."""

    def __init__(self) -> None:
        self._arrays: dict[int, Floats] = {}

    def __call__(self, number: int, size: int) -> Floats:
        if len(self._arrays.get(number, NOTHING)) < size:
            self._arrays[number] = aligned_zeros(size)
        return self._arrays.get(number, NOTHING)[:size]


class _Dense:
    def __init__(self, linear: nn.Linear, gradients: Gradients) -> None:
        self.units, self._features = linear.weight.shape
        self.kind, self._buffers, self._learns = LINEAR, _Buffers(), bool(gradients)
        parameters = linear.weight, linear.bias
        self._weight, self._bias = map(_flat, parameters)
        self._gradients = [_flat(gradients[one]) if gradients else NOTHING for one in parameters]

    def allocate(self, samples: int) -> None:
        self._outputs = self._buffers(0, samples * self.units)
        self._slopes = self._buffers(1, samples * self.units * (self.kind == SILU and self._learns))
        self._of_inputs = self._buffers(2, samples * self._features * self._learns)

    def forward(self, inputs: Floats) -> Floats:
        self._inputs = inputs
        dense.forward(self._weight, self._bias, self.kind, inputs, self._outputs, self._slopes)
        return self._outputs

    def backward(self, gradient: Floats, to_weights: bool, to_inputs: bool) -> Floats:
        of_inputs = self._of_inputs if to_inputs else NOTHING
        of_weight, of_bias = self._gradients if to_weights else (NOTHING, NOTHING)
        seen, wanted = (self._inputs, self._outputs, self._slopes), (of_inputs, of_weight, of_bias)
        dense.backward(self._weight, self.units, self.kind, seen, gradient, wanted)
        return of_inputs


class _RMSNorm:
    def __init__(self, units: int, noise: float) -> None:
        self.units, self._noise = units, noise

    def allocate(self, samples: int) -> None:
        pass

    def forward(self, inputs: Floats) -> Floats:
        panels = inputs.reshape(-1, self.units, PANEL)
        self._scales = 1 / np.sqrt(np.square(panels).mean(1, keepdims=True) + self._noise)
        outputs: Floats = panels * self._scales
        self._outputs = outputs
        return outputs.ravel()

    def backward(self, gradient: Floats, to_weights: bool, to_inputs: bool) -> Floats:
        panels, outputs = gradient.reshape(-1, self.units, PANEL), self._outputs
        panels -= outputs * (panels * outputs).mean(1, keepdims=True)
        panels *= self._scales
        return gradient


def _layers_of(module: nn.Module, features: int, gradients: Gradients) -> list[Any]:
    layers: list[Any] = []
    for part in module.modules():
        if isinstance(part, nn.Linear):
            layers.append(_Dense(part, gradients))
        elif isinstance(part, nn.RMSNorm):
            layers.append(_RMSNorm(layers[-1].units if layers else features, part.eps or 0))
        elif (name := type(part).__name__.lower()) in ACTIVATIONS:
            layers[-1].kind = ACTIVATIONS.index(name)
    return layers


def _flat(tensor: Tensor) -> NDArray[Any]:
    return tensor.detach().view(-1).numpy()
