"""Lays a policy's layers out for the kernels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

from covey.nets.compiled import kernels
from covey.nets.compiled.kernels import TILE
from covey.nets.compiled.lanes import WIDTH
from covey.nets.inputs import ScaledInput
from covey.nets.policy import Policy


class _Maps:
    """A buffer of [batch, height, width, channels], with zeros around each picture."""

    def __init__(self, shape: tuple[int, ...], padding: int, spare_channels: int = 0) -> None:
        batch, height, width, self.channels = shape
        padded = (batch, height + 2 * padding, width + 2 * padding, self.channels + spare_channels)
        self.values = np.zeros(np.prod(padded), np.float32)
        self.offsets = np.arange(len(self.values), dtype=np.uint32).reshape(padded)
        self.offsets = self.offsets[..., : self.channels]
        self.pixels = self.offsets[:, padding : padding + height, padding : padding + width, 0]


class _Layer:
    """A dense layer is a convolution whose kernel covers the whole of its input."""

    def __init__(self, module: nn.Conv2d | nn.Linear, inputs: _Maps, next_padding: int) -> None:
        self._module, self._inputs = module, inputs
        _, height, width, _ = inputs.offsets.shape
        if isinstance(module, nn.Conv2d):
            (rows, columns), stride = module.kernel_size, module.stride[0]
        else:
            rows, columns, stride = height, width, 1
        corners = inputs.offsets[:, : height - rows + 1 : stride, : width - columns + 1 : stride, 0]
        self._patch = inputs.offsets[0, :rows, :columns].flatten()

        size = len(module.weight)
        spare = -size % WIDTH
        self.outputs = _Maps((*corners.shape, size), next_padding, spare)
        self._corners, self._targets = _in_tiles(corners), _in_tiles(self.outputs.pixels)
        self._weights = np.zeros(((size + spare) // WIDTH, len(self._patch), WIDTH), np.float32)
        self._biases = np.zeros(size + spare, np.float32)

    def copy_weights(self) -> None:
        weight, bias = self._module.weight.detach(), self._module.bias
        assert bias is not None
        matrix = weight.movedim(1, -1).flatten(1).numpy()
        for block, first in zip(self._weights, range(0, len(matrix), WIDTH), strict=True):
            rows = matrix[first : first + WIDTH]
            block[:, : len(rows)] = rows.T
        self._biases[: len(bias)] = bias.detach().numpy()

    def __call__(self) -> kernels.Floats:
        out = self.outputs.values
        kernels.multiply_patches(
            self._inputs.values,
            self._corners,
            self._patch,
            self._weights,
            self._biases,
            self._targets,
            out,
        )
        return out


class CompiledNetwork:
    """The policy's one input and its encoder, and then `head` if there is one."""

    def __init__(self, policy: Policy, head: nn.Module | None, batch: int) -> None:
        self.batch = batch
        [scaler] = policy.inputs
        assert isinstance(scaler, ScaledInput)
        self._scaler = scaler
        self._activation = kernels.ACTIVATIONS.index(policy.settings.activation)
        modules = [
            module
            for module in (*policy.encoder.modules(), *(head.modules() if head else ()))
            if isinstance(module, nn.Conv2d | nn.Linear)
        ]
        paddings = [int(each.padding[0]) if isinstance(each, nn.Conv2d) else 0 for each in modules]
        self._hidden_layers = len(modules) - (head is not None)
        self._shape = scaler.image_shape or (1, 1, *scaler.shape)  # readings are one deep pixel
        self._input = maps = _Maps((batch, *self._shape), paddings[0])
        self._row_targets = maps.pixels[:, :, 0].flatten()
        self._layers = []
        for module, next_padding in zip(modules, [*paddings[1:], 0], strict=True):
            self._layers.append(_Layer(module, maps, next_padding))
            maps = self._layers[-1].outputs
        self.copy_weights()

    def copy_weights(self) -> None:
        self._centre = self._scaler.centre.reshape(self._shape[0], -1).numpy().copy()
        self._scale = self._scaler.scale.reshape(self._shape[0], -1).numpy().copy()
        for layer in self._layers:
            layer.copy_weights()

    def __call__(self, observations: NDArray[Any]) -> kernels.Floats:
        rows = observations.reshape(len(self._row_targets), -1)
        kernels.scale_rows(
            rows,
            self._centre,
            self._scale,
            self._scaler.clip,
            self._row_targets,
            self._input.values,
        )
        for depth, layer in enumerate(self._layers):
            values = layer()
            if depth < self._hidden_layers:
                kernels.activate(values, self._activation)
        return values[layer.outputs.offsets].reshape(self.batch, -1)


def _in_tiles(offsets: kernels.Offsets) -> kernels.Offsets:
    """Repeats the last offset to fill the last tile, which only computes one output again."""
    return np.pad(offsets.ravel(), (0, -offsets.size % TILE), mode="edge")
