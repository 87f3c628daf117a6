"""Lays a network's layers out for the kernels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

from covey.kernels import layers as kernels
from covey.kernels.lanes import WIDTH
from covey.kernels.products import NOTHING, Floats, aligned_zeros, every, multiply


class Maps:
    """A buffer of [batch, height, width, channels], with zeros around each image."""

    def __init__(self, shape: tuple[int, ...], padding: int, spare_channels: int = 0) -> None:
        batch, height, width, self.channels = shape
        padded = (batch, height + 2 * padding, width + 2 * padding, self.channels + spare_channels)
        self.values = _zeros(*padded).ravel()
        self.offsets = np.arange(len(self.values), dtype=np.uint32).reshape(padded)
        self._padded = padded
        self._inside = np.s_[:, padding : padding + height, padding : padding + width, : shape[3]]
        self.pixels = self.offsets[self._inside][..., 0]

    def inside(self, buffer: Floats) -> NDArray[Any]:
        """A view of the images alone, in any buffer laid out like `values`."""
        return buffer.reshape(self._padded)[self._inside]


class Layer:
    """A dense layer is a convolution whose kernel covers the whole of its input."""

    def __init__(self, module: nn.Conv2d | nn.Linear, inputs: Maps, next_padding: int) -> None:
        self._module, self.inputs = module, inputs
        _, height, width, _ = inputs.offsets.shape
        if isinstance(module, nn.Conv2d):
            (rows, columns), stride = module.kernel_size, module.stride[0]
        else:
            rows, columns, stride = height, width, 1
        corners = inputs.offsets[:, : height - rows + 1 : stride, : width - columns + 1 : stride, 0]
        self._window = inputs.offsets[0, :rows, :columns]
        self._corners, self._patch = (
            corners.flatten(),
            self._window[..., : inputs.channels].flatten(),
        )

        size = len(module.weight)
        self.outputs = Maps((*corners.shape, size), next_padding, -size % WIDTH)
        self._targets, self._blocks = self.outputs.pixels.flatten(), every(WIDTH, size)
        self.weights = _zeros(len(self._blocks), len(self._patch), WIDTH)
        self.biases = np.zeros(len(self._blocks) * WIDTH, np.float32)
        self._weight_places = every(WIDTH, self.weights[0].size), self._blocks * len(self._patch)

    def copy_weights(self) -> None:
        weight, bias = self._module.weight.detach(), self._module.bias
        assert bias is not None
        matrix = weight.movedim(1, -1).flatten(1).numpy()
        for block, first in zip(self.weights, self._blocks, strict=True):
            rows = matrix[first : first + WIDTH]
            block[:, : len(rows)] = rows.T
        self.biases[: len(bias)] = bias.detach().numpy()

    def forward(self) -> Floats:
        """The outputs, before any activation."""
        out = self.outputs.values
        multiply(
            *(self.inputs.values, self._corners, self._patch),
            *(self.weights.ravel(), *self._weight_places),
            *(out, self._targets, self._blocks),
            self.biases,
        )
        return out


class LearningLayer(Layer):
    """`backward` adds to `of_weights` and `of_biases`, from the `gradient` of the outputs."""

    def __init__(self, module: nn.Conv2d, inputs: Maps, next_padding: int) -> None:
        super().__init__(module, inputs, next_padding)
        self.gradient, self.slopes = _zeros(2, len(self.outputs.values))
        self.of_weights, self.of_biases = _zeros(*self.weights.shape), np.zeros_like(self.biases)
        self._filters = _zeros(module.out_channels, *self._window.shape)
        size = self._window.size
        self._filter_places = every(size, self._filters.size), every(WIDTH, size)
        self._channels = every(1, module.out_channels)
        self._window_blocks = self._window[..., ::WIDTH].flatten()

    def begin_backward(self) -> None:
        self.of_weights[:] = self.of_biases[:] = 0
        filters = self._module.weight.detach().movedim(1, -1).numpy()
        self._filters[..., : self.inputs.channels] = filters

    def backward(self, of_inputs: Floats | None) -> None:
        kernels.chain(self.gradient, self.slopes, self._targets, self.of_biases)
        multiply(
            *(self.inputs.values, self._patch, self._corners),
            *(self.gradient, self._targets, self._blocks),
            *(self.of_weights.ravel(), *self._weight_places),
            NOTHING,
        )
        if of_inputs is not None:
            of_inputs[:] = 0
            multiply(
                *(self.gradient, self._targets, self._channels),
                *(self._filters.ravel(), *self._filter_places),
                *(of_inputs, self._corners, self._window_blocks),
                NOTHING,
            )

    def gradients(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Copies, shaped like the module's weight and bias."""
        size, (rows, columns, _) = len(self._channels), self._window.shape
        filters = (
            self.of_weights.transpose(0, 2, 1)
            .copy()
            .reshape(-1, rows, columns, self.inputs.channels)
        )
        return filters[:size].transpose(0, 3, 1, 2), self.of_biases[:size].copy()


def stack(kind: Any, modules: Sequence[nn.Conv2d | nn.Linear], shape: tuple[int, ...]) -> list[Any]:
    """Layers of that kind, each reading the last one's outputs. `shape` is the first's inputs'."""
    paddings = [
        int(module.padding[0]) if isinstance(module, nn.Conv2d) else 0 for module in modules
    ]
    layers, maps = [], Maps(shape, paddings[0])
    for module, next_padding in zip(modules, [*paddings[1:], 0], strict=True):
        layers.append(kind(module, maps, next_padding))
        maps = layers[-1].outputs
    return layers


def _zeros(*shape: int) -> Floats:
    return aligned_zeros(math.prod(shape)).reshape(shape)
