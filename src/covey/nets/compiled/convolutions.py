"""Convolutions and their gradients for learning, a few images at a time, to stay in the cache."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from covey.kernels import layers as kernels
from covey.kernels.products import Floats
from covey.nets.compiled.layers import LearningLayer, stack

_CACHED_FLOATS = 60_000  # of the images in one chunk


class CompiledConvolutions:
    """Stands in for `reference`: convolutions that each have an activation."""

    def __init__(self, reference: nn.Sequential, shape: tuple[int, ...], activation: str) -> None:
        self.reference, self._activation = reference, kernels.ACTIVATIONS.index(activation)
        self._chunk = max(1, min(8, _CACHED_FLOATS // int(np.prod(shape))))
        modules = [module for module in reference if isinstance(module, nn.Conv2d)]
        self._layers: list[LearningLayer] = stack(LearningLayer, modules, (self._chunk, *shape))
        first, self._last = self._layers[0].inputs, self._layers[-1].outputs
        self._input = first.inside(first.values)

    def __deepcopy__(self, _: object) -> None:
        """A copy would part the buffers from their views, so a copied network makes its own."""

    def __call__(self, images: Tensor) -> Tensor:
        """[N, channels, height, width] to maps of the same kind."""
        weights = list(self.reference.parameters())
        keeps = torch.is_grad_enabled() and any(weight.requires_grad for weight in weights)
        maps: Tensor = _Convolve.apply(self, keeps, images, *weights)  # type: ignore[no-untyped-call]
        return maps

    def forward(self, images: Floats, keeps: bool) -> tuple[Floats, list[list[Floats]]]:
        """The maps, and for `backward` each chunk's sums before each activation."""
        outputs, kept = self._last.inside(self._last.values), []
        maps = np.empty((len(images), *outputs.shape[1:]), np.float32)
        for layer in self._layers:
            layer.copy_weights()
        for first in range(0, len(images), self._chunk):
            count, sums = self._load(images, first), []
            for layer in self._layers:
                values = layer.forward()
                sums += [values.copy()] if keeps else []
                kernels.activate(values, self._activation)
            maps[first : first + count] = outputs[:count]
            kept.append(sums)
        return maps, kept

    def backward(self, images: Floats, kept: list[list[Floats]], of_maps: Floats) -> list[Any]:
        layers = self._layers
        of_outputs = self._last.inside(layers[-1].gradient)
        for layer in layers:
            layer.begin_backward()
        for first, sums in zip(range(0, len(images), self._chunk), kept, strict=True):
            count = self._load(images, first)
            of_outputs[:count], of_outputs[count:] = of_maps[first : first + count], 0
            for layer, own in zip(layers, sums, strict=True):
                kernels.activate_again(own, self._activation, layer.outputs.values, layer.slopes)
            for depth in reversed(range(len(layers))):
                layers[depth].backward(layers[depth - 1].gradient if depth else None)
        return [gradient for layer in layers for gradient in layer.gradients()]

    def _load(self, images: Floats, first: int) -> int:
        count = min(self._chunk, len(images) - first)
        self._input[:count], self._input[count:] = images[first : first + count], 0
        return count


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, owner: CompiledConvolutions, keeps: bool, images: Tensor, *weights: Tensor
    ) -> Tensor:
        maps, ctx.kept = owner.forward(_channels_last(images), keeps)
        ctx.owner = owner
        ctx.save_for_backward(images, *weights)
        return torch.from_numpy(maps).permute(0, 3, 1, 2)

    @staticmethod
    def backward(ctx: Any, *of_maps: Tensor) -> tuple[Tensor | None, ...]:
        images, *weights = ctx.saved_tensors
        if torch.is_grad_enabled():  # a gradient of this gradient is wanted, as in TRPO
            maps = ctx.owner.reference(images)
            return None, None, None, *torch.autograd.grad(maps, weights, of_maps, create_graph=True)
        gradients = ctx.owner.backward(_channels_last(images), ctx.kept, _channels_last(*of_maps))
        return None, None, None, *map(torch.from_numpy, gradients)


def _channels_last(maps: Tensor) -> Floats:
    return maps.detach().permute(0, 2, 3, 1).numpy()
