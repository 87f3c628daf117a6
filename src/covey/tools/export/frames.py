"""Atari's `FrameStack` in tensors. Both work in whole numbers, so they agree to the byte."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import torch
from torch import Tensor

from covey.envs.atari.settings import AtariSettings
from covey.ops.images import HALF, LUMINANCE, area_overlaps


class FrameStacker:
    """Its state is 1 once a game has begun, and then all frames but the oldest."""

    def __init__(self, screen: gym.Space[Any], settings: AtariSettings) -> None:
        self._settings, self._kept = settings, settings.kept_rows(screen)
        height, width, depth = settings.stack_space(screen).shape
        source = self._kept.stop - self._kept.start, (screen.shape or ())[1]
        self._rows = area_overlaps(source[0], height).float()
        self._columns = area_overlaps(source[1], width).T.float()
        self._per_weight = torch.tensor(1 / (source[0] * source[1]), dtype=torch.float64)
        self._half = torch.tensor(HALF, dtype=torch.float64)
        self._colors = depth // settings.frame_stack
        self._older_shape = (height, width, depth - self._colors)
        self.state_size = height * width * (depth - self._colors) + 1 if depth > self._colors else 0

    def __call__(self, observations: Mapping[str, Tensor], state: Tensor) -> tuple[Tensor, Tensor]:
        """[B, height, width, 3] screens to stacked frames, and the next state."""
        screen = observations["obs"][:, self._kept].float()
        if not self._settings.color:
            weighted = screen @ screen.new_tensor(LUMINANCE).unsqueeze(1)
            screen = ((weighted.double() + 5000.5) / 10_000).floor().float()
        totals = self._rows @ screen.permute(0, 3, 1, 2) @ self._columns
        newest = (
            (totals.double() * self._per_weight + self._half).floor().float().permute(0, 2, 3, 1)
        )
        if not self.state_size:
            return newest, state
        has_begun, older = state[:, :1], state[:, 1:].unflatten(1, self._older_shape)
        first = newest.repeat(1, 1, 1, self._settings.frame_stack - 1)
        stack = torch.cat([older.where(has_begun[..., None, None] > 0, first), newest], dim=3)
        kept = stack[..., self._colors :].flatten(1)
        return stack, torch.cat([torch.ones_like(has_begun), kept], dim=1)
