"""From one field of raw observations to floats that a network can learn from."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from numpy.typing import NDArray
from torch import Tensor, nn

from covey.errors import InputError, about_setting, unknown
from covey.nets.moments import Gather, RunningMoments
from covey.nets.settings import NetworkSettings
from covey.ops.host import read, write
from covey.spaces import MASK, Field
from covey.spaces.serialization import MOST_INPUTS, MOST_ONE_HOT

_CLIP = 10.0  # in standard deviations
_PIXEL_NOISE = 0.02  # of the range from black to white: stops still pixels being blown up
_FEATURE_NOISE = 1e-7  # of a feature's mean: any less deviation is rounding
_LEAST_NOISE = 1e-30
_STRAY = 100.0  # in standard deviations: a feature further out counts as this far
_IMAGE_SAMPLES = 64  # successive frames are so alike that more add only cost
_DIGITS = ((1, 64), (64, 64), (64**2, 64), (64**3, 64), (1, 61), (1, 59), (1, 53), (1, 47))
"""The (divisor, modulus) of each: four in base 64, and four remainders that part their ties."""


class OneHotInput(nn.Module):
    """[N, ...] categories to [N, size] zeros and ones.

    With `is_compact`, one of very many categories becomes the one-hot vectors of its digits. No two
    share them all, and the network has the same size for a thousand as for a million.
    """

    offsets: Tensor
    digits: Tensor
    """[4, digits]: the column that each comes from, that column's start, a divisor, a modulus."""

    def __init__(self, space: Discrete | MultiDiscrete, is_compact: bool) -> None:
        super().__init__()
        counts = np.ravel(space.n if isinstance(space, Discrete) else space.nvec).astype(np.int64)
        starts = np.ravel(space.start).astype(np.int64)
        self.columns = len(counts)
        self.has_digits = is_compact and bool(counts.max() > MOST_ONE_HOT)
        if self.has_digits:
            digits = [
                (column, start, *digit)
                for column, (start, count) in enumerate(zip(starts, counts, strict=True))
                for digit in (_DIGITS if count > MOST_ONE_HOT else [(1, count)])
            ]
            table = np.array(digits, np.int64).T.copy()
            self.register_buffer("digits", torch.from_numpy(table), persistent=False)
            counts, starts = table[3], 0 * table[3]
        self.shape: tuple[int, ...] = (sum(counts.tolist()),)
        if self.shape[0] > MOST_INPUTS:
            raise InputError(
                f"{space} is too large for one-hot vectors.",
                "Use covey's own encoder, with compact_inputs=true.",
            )
        offsets = counts.cumsum() - counts - starts
        self.register_buffer("offsets", torch.from_numpy(offsets), persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        rows = values.shape[0]  # `len` would fix the size of an exported batch
        values = values.reshape(rows, -1)
        if self.has_digits:
            columns, starts, divisors, moduli = self.digits.unbind()
            values = (values[:, columns] - starts) // divisors % moduli
        return torch.zeros(rows, *self.shape).scatter_(1, values + self.offsets, 1.0)


class ScaledInput(nn.Module):
    """Images to [N, channels, height, width] and features to [N, size], centred and scaled."""

    centre: Tensor
    scale: Tensor

    def __init__(self, field: Field, settings: NetworkSettings, joins_stacks: bool) -> None:
        super().__init__()
        self.field = field
        self.image_shape = field.image_shape if joins_stacks or not field.is_stack else None
        # Cells are left as they are. Standardised, one that seldom changes would drown the rest.
        grid_shape = field.grid_shape if settings.convolve_grids and joins_stacks else None
        is_standardized = settings.normalize_observations and not grid_shape
        self.image_shape = self.image_shape or grid_shape
        self.shape: tuple[int, ...] = self.image_shape or (math.prod(field.shape),)
        centre, scale, self._span = 0.0, 1.0, math.inf
        if self.image_shape and not grid_shape and isinstance(field.space, Box):
            black, white = float(field.space.low.min()), float(field.space.high.max())
            if 0 < white - black < math.inf:
                low, high = settings.pixel_range
                scale = (high - low) / (white - black)
                centre, self._span = black - low / scale, white - black
        self.register_buffer("centre", torch.full(self.shape, centre))
        self.register_buffer("scale", torch.full(self.shape, scale))
        self.clip = _CLIP if is_standardized else math.inf
        self.moments = None
        if is_standardized:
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
        moments = self.moments
        if self.image_shape:
            samples = read(self._arrange(values[:: max(1, count // _IMAGE_SAMPLES)].flatten(0, 1)))
        else:
            # NumPy is quickest along the axis that is adjacent in memory, so that is the longer.
            rows = read(values).reshape(count, *self.shape)
            rows = rows.astype(np.float64, order="F" if count > self.shape[0] else "C")
            samples = _without_strays(rows, moments)
        moments.update(samples, count, gather)
        mean, variance = read(moments.mean), read(moments.variance)
        noise = _FEATURE_NOISE * abs(mean) + _LEAST_NOISE
        if self.image_shape:  # whose space may have no bounds, or far wider ones than it uses
            seen = (abs(mean) + np.sqrt(variance)).max()
            noise += _PIXEL_NOISE * (self._span if 100 * seen > self._span else seen)
        write(self.centre, mean)
        write(self.scale, 1 / np.sqrt(variance + noise * noise))

    def _arrange(self, values: Tensor) -> Tensor:
        """A new float tensor, shaped [N, *self.shape]."""
        values = self.field.as_images(values) if self.image_shape else values
        values = values.reshape(-1, *self.shape)
        return values.to(torch.float32, memory_format=torch.contiguous_format, copy=True)


def _without_strays(samples: NDArray[Any], moments: RunningMoments) -> NDArray[Any]:
    """One wild feature would swell its variance, and so hide all later ones, for good."""
    if moments.count.item() or not len(samples):
        centre, deviation = read(moments.mean), np.sqrt(read(moments.variance))
    else:
        centre = np.sort(samples, 0)[(len(samples) - 1) // 2].astype(np.float64)
        deviation = np.sort(abs(samples - centre), 0)[math.ceil(0.9 * len(samples)) - 1]
    reach = np.where(deviation > 0, _STRAY * deviation, math.inf)
    clipped: NDArray[Any] = np.minimum(np.maximum(samples, centre - reach), centre + reach)
    return clipped


def critic_only_fields(fields: Sequence[Field], keys: Sequence[str]) -> frozenset[str]:
    """The names of the fields at or inside those keys."""
    inside: dict[str, set[str]] = {}
    for field in fields:
        for depth in range(1, len(field.path) + 1):
            inside.setdefault(".".join(map(str, field.path[:depth])), set()).add(field.name)
    with about_setting("critic_only"):
        for key in keys:
            if key not in inside:
                cure = "" if inside else "critic_only needs an observation that is a Dict."
                raise unknown("field", key, inside, cure)
            if key.partition(".")[0] == MASK:
                raise InputError(f"The policy needs {MASK}.", "Take it out of critic_only.")
        hidden = frozenset(name for key in keys for name in inside[key])
        if len(hidden) == len(fields):
            raise InputError("critic_only leaves the policy nothing to see.", "Take a field out.")
    return hidden


def build_input(
    field: Field, settings: NetworkSettings, has_own_encoder: bool
) -> OneHotInput | ScaledInput:
    """A user's encoder is built from the space, so it gets each field in that shape."""
    rearranges = settings.compact_inputs and not has_own_encoder
    if isinstance(field.space, Discrete | MultiDiscrete):
        return OneHotInput(field.space, rearranges)
    return ScaledInput(field, settings, rearranges)
