"""UNREAL's pixel control: the reward of changing each cell of an image, and its action values."""

import math

import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from covey.nets.layers import orthogonal
from covey.ops.values import dueling_values
from covey.spaces import Field

_CELL, _MOST_CELLS, _CHANNELS = 4, 20, 32  # of the paper, for 84x84 images


class PixelControl(nn.Module):
    """The grid is the paper's on 84x84 images. Others get the nearest that fits."""

    def __init__(self, field: Field, frame_stack: int, features_dim: int, actions: int) -> None:
        super().__init__()
        assert field.image_shape
        assert isinstance(field.space, Box)
        height, width, _ = field.image_shape
        side = min(height, width)
        self.cell = max(side // (_MOST_CELLS + 1), min(_CELL, side // 4))
        self.grid = [min(_MOST_CELLS, n // self.cell) // 2 * 2 for n in (height, width)]
        self._field, self._frame_stack = field, frame_stack
        span = float(field.space.high.max()) - float(field.space.low.min())
        self._span = span if 0 < span < math.inf else 1.0

        self._maps = (_CHANNELS, *(n // 2 - 1 for n in self.grid))
        self.spread = orthogonal(nn.Linear(features_dim, math.prod(self._maps)))
        self.deconvolve = nn.ConvTranspose2d(_CHANNELS, 1 + actions, 4, stride=2)

    def forward(self, features: Tensor) -> Tensor:
        """[T, B, cells, actions]"""
        maps = self.deconvolve(self.spread(features).relu().view(-1, *self._maps))
        streams = maps.flatten(2).transpose(1, 2).unflatten(0, features.shape[:2])
        return dueling_values(streams[..., :1], streams[..., 1:])

    def rewards(self, observations: dict[str, Tensor]) -> Tensor:
        """[T, B, cells], from T + 1 rows: each cell's mean change, where black to white is 1."""
        newest = self._field.newest_frame(observations[self._field.name], self._frame_stack)
        for axis, cells in enumerate(self.grid, start=2):
            size = cells * self.cell
            newest = newest.narrow(axis, (newest.shape[axis] - size) // 2, size)
        changes = newest.float().diff(dim=0).abs().mean(-1) / self._span
        return torch.nn.functional.avg_pool2d(changes, self.cell).flatten(2)
