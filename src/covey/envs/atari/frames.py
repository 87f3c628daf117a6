"""The stack of small frames that the network sees. Training and `Agent` both build it here."""

from typing import Any

import gymnasium as gym
import numpy as np

from covey.envs.atari.settings import AtariSettings
from covey.kernels import frames as kernels
from covey.kernels.frames import Bytes, Changes, Taps
from covey.ops.images import area_overlaps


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
        kept = settings.kept_rows(screen)
        height, width = kept.stop - kept.start, (screen.shape or ())[1]
        sources, weights = _taps(height, self.space.shape[0])
        self._rows = sources + np.uint32(kept.start), weights
        self._newest = np.zeros((*self.space.shape[:2], 3 if settings.color else 1), np.uint8)
        self._columns = _taps(width, self.space.shape[1])
        self._area = float(height * width)  # a line's weights sum to its source's size
        self._is_empty = True

    def clear(self) -> None:
        self._is_empty = True

    def push(self, planes: Bytes, changed: Changes) -> Bytes:
        """Add a frame whose other rows are as in the last. The next push overwrites the result."""
        kernels.resize(planes, changed, self._rows, self._columns, self._area, self._newest)
        for _ in range(self._settings.frame_stack if self._is_empty else 1):
            kernels.push(self._newest, self.frames)
        self._is_empty = False
        return self.frames

    def push_rgb(self, rgb: Bytes) -> Bytes:
        return self.push(to_planes(rgb, self._settings.color), np.ones(len(rgb), np.uint32))


def _taps(source: int, target: int) -> Taps:
    overlaps = area_overlaps(source, target).numpy()
    lines = np.argsort(overlaps == 0, axis=1, kind="stable")[:, : (overlaps > 0).sum(1).max()]
    return lines.astype(np.uint32), np.take_along_axis(overlaps, lines, 1).astype(np.float32)
