"""The stack of small frames that the network sees. Training and `Agent` both build it here."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from covey.envs.atari import kernels
from covey.envs.atari.kernels import Bytes
from covey.envs.atari.settings import AtariSettings


def to_planes(rgb: Bytes, color: bool) -> Bytes:
    """[height, width, 3] colours as [1 or 3, height, width]."""
    if color:
        return np.ascontiguousarray(rgb.transpose(2, 0, 1))
    return kernels.luminance(np.ascontiguousarray(rgb))


class FrameStack:
    """The latest frames, resized by area. A game's first frame fills the whole stack."""

    def __init__(self, screen: gym.Space[Any], settings: AtariSettings) -> None:
        self._settings = settings
        self.space = settings.stack_space(screen)
        self.frames = np.zeros(self.space.shape, np.uint8)
        screen_height, screen_width, _ = screen.shape or ()
        self._rows = _area_weights(screen_height, self.space.shape[0])
        self._columns = _area_weights(screen_width, self.space.shape[1])
        self._is_empty = True

    def clear(self) -> None:
        self._is_empty = True

    def push(self, planes: Bytes) -> Bytes:
        """Add a frame and return the stack, which the next push overwrites."""
        for _ in range(self._settings.frame_stack if self._is_empty else 1):
            kernels.push_resized(planes, self._rows, self._columns, self.frames)
        self._is_empty = False
        return self.frames

    def push_rgb(self, rgb: Bytes) -> Bytes:
        return self.push(to_planes(rgb, self._settings.color))


def _area_weights(source: int, target: int) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    """For each target line, the source lines under it and their overlaps, which sum to `source`."""
    # In units of 1 / (source * target) of the picture, every edge is a whole number.
    starts = np.arange(target)[:, None] * source
    taps = int((-(-(starts + source) // target) - starts // target).max())
    lines = starts // target + np.arange(taps)
    overlaps = np.minimum((lines + 1) * target, starts + source) - np.maximum(
        lines * target, starts
    )
    return lines.clip(max=source - 1).astype(np.uint32), overlaps.clip(min=0).astype(np.float32)
