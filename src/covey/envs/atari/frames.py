"""The stack of small frames that the network sees. Training and `Agent` both build it here."""

from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from covey.envs.atari import kernels
from covey.envs.atari.kernels import Bytes
from covey.envs.atari.settings import AtariSettings
from covey.ops.pictures import area_overlaps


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
        self._kept = settings.kept_rows(screen)
        self._rows = _taps(self._kept.stop - self._kept.start, self.space.shape[0])
        self._columns = _taps((screen.shape or ())[1], self.space.shape[1])
        self._is_empty = True

    def clear(self) -> None:
        self._is_empty = True

    def push(self, planes: Bytes) -> Bytes:
        """Add a frame and return the stack, which the next push overwrites."""
        planes = np.ascontiguousarray(planes[:, self._kept])
        for _ in range(self._settings.frame_stack if self._is_empty else 1):
            kernels.push_resized(planes, self._rows, self._columns, self.frames)
        self._is_empty = False
        return self.frames

    def push_rgb(self, rgb: Bytes) -> Bytes:
        return self.push(to_planes(rgb, self._settings.color))


def _taps(source: int, target: int) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
    """For each target line, the source lines under it and their overlaps."""
    overlaps = area_overlaps(source, target).numpy()
    lines = np.argsort(overlaps == 0, axis=1, kind="stable")[:, : (overlaps > 0).sum(1).max()]
    return lines.astype(np.uint32), np.take_along_axis(overlaps, lines, 1).astype(np.float32)
