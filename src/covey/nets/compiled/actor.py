"""Lays a `Policy` out for the kernels, and acts with them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from covey.nets.compiled import kernels
from covey.nets.compiled.kernels import TILE
from covey.nets.compiled.lanes import WIDTH
from covey.nets.inputs import ScaledInput
from covey.nets.policy import Policy
from covey.spaces import Observations


class CompiledActor:
    """Acts as `policy` did at the last `refresh`. The policy sees one picture, channels last."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._network: _Network | None = None

    def refresh(self) -> "CompiledActor":
        if self._network:
            self._network.copy_weights()
        return self

    def initial_state(self, batch: int) -> Tensor:
        return self._policy.initial_state(batch)

    def act(
        self, observations: Observations, state: Tensor, rng: np.random.Generator
    ) -> tuple[NDArray[Any], Tensor]:
        [pictures] = observations.values()
        logits = self.logits(pictures)
        # The same draw as `Categorical.sample`, kept in NumPy to stay off PyTorch's call paths.
        return (logits + rng.gumbel(size=logits.shape)).argmax(1), state

    def logits(self, pictures: NDArray[Any]) -> kernels.Floats:
        if self._network is None or self._network.batch != len(pictures):
            self._network = _Network(self._policy, len(pictures))
        return self._network(pictures)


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


class _Network:
    def __init__(self, policy: Policy, batch: int) -> None:
        self.batch = batch
        [scaler] = policy.inputs
        assert isinstance(scaler, ScaledInput)
        self._scaler = scaler
        self._activation = kernels.ACTIVATIONS.index(policy.settings.activation)
        modules = [
            module
            for module in (*policy.encoder.modules(), *policy.actor.modules())
            if isinstance(module, nn.Conv2d | nn.Linear)
        ]
        paddings = [int(each.padding[0]) if isinstance(each, nn.Conv2d) else 0 for each in modules]
        self._input = maps = _Maps((batch, *scaler.shape), paddings[0])
        self._row_targets = maps.pixels[:, :, 0].flatten()
        self._layers = []
        for module, next_padding in zip(modules, [*paddings[1:], 0], strict=True):
            self._layers.append(_Layer(module, maps, next_padding))
            maps = self._layers[-1].outputs
        self.copy_weights()

    def copy_weights(self) -> None:
        self._centre = self._scaler.centre.flatten(1).numpy().copy()
        self._scale = self._scaler.scale.flatten(1).numpy().copy()
        for layer in self._layers:
            layer.copy_weights()

    def __call__(self, pictures: NDArray[Any]) -> kernels.Floats:
        rows = pictures.reshape(len(self._row_targets), -1)
        kernels.scale_rows(
            rows,
            self._centre,
            self._scale,
            self._scaler.clip,
            self._row_targets,
            self._input.values,
        )
        *hidden, head = self._layers
        for layer in hidden:
            kernels.activate(layer(), self._activation)
        return head().reshape(self.batch, -1)[:, : head.outputs.channels]


def _in_tiles(offsets: kernels.Offsets) -> kernels.Offsets:
    """Repeats the last offset to fill the last tile, which only computes one output again."""
    return np.pad(offsets.ravel(), (0, -offsets.size % TILE), mode="edge")
