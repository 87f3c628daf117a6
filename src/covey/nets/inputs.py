"""From one field of raw observations to floats that a network can learn from."""

import math

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from torch import Tensor, nn

from covey.nets.moments import Gather, RunningMoments
from covey.nets.settings import NetworkSettings
from covey.spaces import Field

_CLIP = 10.0  # in standard deviations
_PIXEL_NOISE = 0.02  # of the range from black to white: stops still pixels being blown up
_READING_NOISE = 1e-6
_IMAGE_SAMPLES = 64  # successive frames are so alike that more add only cost


class OneHotInput(nn.Module):
    """[N, ...] categories to [N, size] zeros and ones."""

    offsets: Tensor

    def __init__(self, space: Discrete | MultiDiscrete) -> None:
        super().__init__()
        counts = np.ravel(space.n if isinstance(space, Discrete) else space.nvec).astype(np.int64)
        offsets = counts.cumsum() - counts - np.ravel(space.start).astype(np.int64)
        self.shape: tuple[int, ...] = (int(counts.sum()),)
        self.register_buffer("offsets", torch.from_numpy(offsets), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        rows = values.shape[0]  # `len` would fix the size of an exported batch
        positions = values.reshape(rows, -1) + self.offsets
        return torch.zeros(rows, *self.shape).scatter_(1, positions, 1.0)


class ScaledInput(nn.Module):
    """Pictures to [N, channels, height, width] and readings to [N, size], centred and scaled."""

    centre: Tensor
    scale: Tensor

    def __init__(self, field: Field, settings: NetworkSettings) -> None:
        super().__init__()
        self.image_shape = field.image_shape
        self.channels_first = field.channels_first
        self.shape: tuple[int, ...] = self.image_shape or (math.prod(field.shape),)
        centre, scale, self.noise = 0.0, 1.0, _READING_NOISE
        if self.image_shape and isinstance(field.space, Box):
            black, white = float(field.space.low.min()), float(field.space.high.max())
            if 0 < white - black < math.inf:
                low, high = settings.pixel_range
                scale = (high - low) / (white - black)
                centre = black - low / scale
                self.noise = _PIXEL_NOISE * (white - black)
        self.register_buffer("centre", torch.full(self.shape, centre))
        self.register_buffer("scale", torch.full(self.shape, scale))
        self.clip = _CLIP if settings.normalize_observations else math.inf
        self.moments = None
        if settings.normalize_observations:
            self.moments = RunningMoments(self.shape, settings.normalizer_memory)

    def forward(self, values: Tensor) -> Tensor:
        scaled = self._arrange(values).sub_(self.centre).mul_(self.scale)
        scaled.clamp_(-self.clip, self.clip)
        # Only the strides change: channels stay last in memory, where convolutions are fastest.
        return scaled.permute(0, 3, 1, 2) if self.image_shape else scaled

    def observe(self, values: Tensor, gather: Gather) -> None:
        """Update the running statistics from a rollout's [T, B, ...] values."""
        if self.moments is None:
            return
        count = values.shape[0] * values.shape[1]
        stride = max(1, count // _IMAGE_SAMPLES) if self.image_shape else 1
        self.moments.update(self._arrange(values[::stride].flatten(0, 1)), count, gather)
        self.centre.copy_(self.moments.mean)
        self.scale.copy_((self.moments.variance + self.noise**2).rsqrt())

    def _arrange(self, values: Tensor) -> Tensor:
        """A new float tensor, shaped [N, *self.shape]."""
        if self.image_shape and self.channels_first:
            values = values.permute(0, 2, 3, 1)
        values = values.reshape(-1, *self.shape)
        return values.to(torch.float32, memory_format=torch.contiguous_format, copy=True)


def build_input(field: Field, settings: NetworkSettings) -> OneHotInput | ScaledInput:
    if isinstance(field.space, Discrete | MultiDiscrete):
        return OneHotInput(field.space)
    return ScaledInput(field, settings)
