"""Reading the screen as palette indices, which costs a thirtieth of reading it as colours."""

import numpy as np
from ale_py import ALEInterface

from covey.envs.atari.frames import to_planes
from covey.kernels import frames as kernels
from covey.kernels.frames import Bytes, Changes

_EARLIER, _LATEST = 0, 1
_NO_COLOR = 255  # the palette has even indices alone


class ScreenReader:
    """ale-py has no call for a game's palette, so each colour is learned when it first shows."""

    def __init__(self, ale: ALEInterface, size: tuple[int, ...], color: bool) -> None:
        self._ale, self._color = ale, color
        self._known = np.zeros(256, bool)
        self._palette = np.zeros((256, 3), np.uint8)
        self._table = self._pair_table()
        self._screen = np.zeros(size, np.uint8)
        self._screens = tuple(np.full((2, *size), _NO_COLOR, np.uint8))
        self._changed, self._was_pooled = np.zeros(size[0], np.uint32), False
        self._planes = np.zeros((len(self._table), *size), np.uint8)

    def hold(self) -> None:
        """Keep the screen as it is now, for the next `read` to pool with."""
        self._capture(_EARLIER)

    def read(self, pool: bool) -> tuple[Bytes, Changes]:
        """The screen as planes, which the next call overwrites, and where it has changed."""
        self._capture(_LATEST)
        changed, self._changed = self._changed, np.zeros(len(self._changed), np.uint32)
        if pool != self._was_pooled:
            changed[:], self._was_pooled = ~np.uint32(0), pool
        other = self._screens[_EARLIER if pool else _LATEST]
        kernels.paint(other, self._screens[_LATEST], changed, self._table, self._planes)
        return self._planes, changed

    def _capture(self, slot: int) -> None:
        screen = self._screen
        self._ale.getScreen(screen)
        if not kernels.note_changes(screen, self._screens[slot], self._known, self._changed):
            self._palette[screen] = self._ale.getScreenRGB()
            self._known[screen] = True
            self._table = self._pair_table()

    def _pair_table(self) -> Bytes:
        """[channel, a, b]: the brighter of colours a and b. Without pooling, a equals b."""
        return to_planes(np.maximum(self._palette[:, None], self._palette[None, :]), self._color)
