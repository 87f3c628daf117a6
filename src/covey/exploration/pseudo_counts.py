"""The built-in bonuses: a frame pays less the more often its like has been seen.

Bellemare et al. 2016. The frame is the newest of the observation that a step led to.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from covey.data.rollout import Rollout
from covey.errors import InputError
from covey.ops.images import LUMINANCE, area_overlaps
from covey.ops.values import count_bonus
from covey.optim import Sync
from covey.spaces import ObservationReader, Spaces
from covey.utils.settings import setting, when

DENSITY_MODELS = {"cts": 4, "pixel-counts": 0}
"""Each one's name, and the depth of its context trees."""
_IN_USE = [when("bonus", *DENSITY_MODELS)]


@dataclass(frozen=True)
class DensitySettings:
    """The density model of cts and pixel-counts"""

    density_size: int = setting(
        42, "The height and width of the grey frames it sees.", low=1, high=256, needs=_IN_USE
    )
    density_levels: int = setting(
        8, "The shades of grey that it tells apart.", low=2, high=16, needs=_IN_USE
    )

    def counts_shape(self, depth: int) -> tuple[int, int, int]:
        levels = self.density_levels
        return self.density_size**2, (levels ** (depth + 1) - 1) // (levels - 1), levels


class PseudoCounts(nn.Module):
    counts: Tensor
    weights: Tensor

    def __init__(
        self, name: str, settings: DensitySettings, spaces: Spaces, frame_stack: int, sync: Sync
    ) -> None:
        super().__init__()
        self._depth, self._sync = DENSITY_MODELS[name], sync
        self._shrink = _Downsampler(name, settings, spaces, frame_stack)
        shape = settings.counts_shape(self._depth)
        inner_nodes = settings.counts_shape(self._depth - 1)[:2]
        # NumPy's zeros take no memory until they are written.
        self.register_buffer("counts", torch.from_numpy(np.zeros(shape, np.int32)))
        self.register_buffer("weights", torch.from_numpy(np.full(inner_nodes, 0.5)))

    def reward(self, rollout: Rollout) -> Tensor:
        frames, valid = self._shrink(rollout.next_observations).cpu(), rollout.valid.flatten().cpu()
        # Workers that update in step each learn from all their frames, and so stay equal.
        everyones = zip(self._sync.gather(frames), self._sync.gather(valid), strict=True)
        bonuses = [count_bonus(*self.learn(theirs[rows])) for theirs, rows in everyones]
        ours = bonuses[self._sync.worker % len(bonuses)]
        return ours.new_zeros(len(valid)).masked_scatter(valid, ours).view(rollout.rewards.shape)

    def learn(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """From [N, size, size] levels, in order. Returns each one's prediction gain and log ρ'."""
        from covey.kernels import density

        if self._depth:
            gains, after = density.learn_cts(
                frames.numpy(), self.counts.numpy(), self.weights.numpy()
            )
        else:
            gains, after = density.learn_pixel_counts(frames.numpy(), self.counts.numpy())
        return torch.from_numpy(gains), torch.from_numpy(after)


class _Downsampler:
    """From [T, B, ...] observations to [T * B, size, size] levels of their first image."""

    def __init__(self, name: str, settings: DensitySettings, spaces: Spaces, stack: int) -> None:
        images = [f for f in ObservationReader(spaces.observation).fields if f.image_shape]
        if not images:
            raise InputError(
                f"The {name} bonus counts images, and {spaces.observation} has none.",
                "Use the method without it, such as dqn or a3c, or give --bonus a curiosity "
                "module.",
            )
        self._field, self._levels = images[0], settings.density_levels
        assert isinstance(self._field.space, Box)
        assert self._field.image_shape
        self._black, white = float(self._field.space.low.min()), float(self._field.space.high.max())
        if not 0 < white - self._black < np.inf:
            raise InputError(
                f"The {name} bonus must know black and white.", f"Give {self._field.name} bounds."
            )
        height, width, _ = self._field.image_shape
        self._stack, colors = stack, self._field.colors(stack)
        grey = (
            torch.tensor(LUMINANCE) / 10_000 if colors == 3 else torch.full((colors,), 1 / colors)
        )
        self._grey = grey * 255 / (white - self._black)
        self._rows, self._columns = (
            area_overlaps(n, settings.density_size) / n for n in (height, width)
        )

    def __call__(self, observations: dict[str, Any]) -> Tensor:
        newest = self._field.newest_frame(observations[self._field.name].flatten(0, 1), self._stack)
        grey = ((newest.float() - self._black) * self._grey).sum(-1)
        small: Tensor = (self._rows @ grey @ self._columns.T).round().clamp(0, 255)
        return (small * (self._levels / 256)).to(torch.uint8)
