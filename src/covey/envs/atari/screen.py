"""Reading the screen as palette indices, which costs a thirtieth of reading it as colours."""

import numpy as np
from ale_py import ALEInterface

from covey.envs.atari import kernels
from covey.envs.atari.frames import to_planes
from covey.envs.atari.kernels import Bytes

_EARLIER, _LATEST = 0, 1


class ScreenReader:
    """ale-py has no call for a game's palette, so each colour is learned when it first shows."""

    def __init__(self, ale: ALEInterface, size: tuple[int, ...], color: bool) -> None:
        self._ale, self._color = ale, color
        self._known = np.zeros(256, bool)
        self._palette = np.zeros((256, 3), np.uint8)
        self._table = self._pair_table()
        self._screens = tuple(np.zeros((2, *size), np.uint8))
        self._new_rows = tuple(np.zeros((2, size[0]), bool))
        self._planes = np.zeros((len(self._table), *size), np.uint8)

    def hold(self) -> None:
        """Keep the screen as it is now, for the next `read` to pool with."""
        self._capture(_EARLIER)

    def read(self, pool: bool) -> Bytes:
        """The screen as planes, in an array that the next call overwrites."""
        self._capture(_LATEST)
        other = _EARLIER if pool else _LATEST
        is_new = self._new_rows[other] | self._new_rows[_LATEST]
        kernels.paint(
            self._screens[other], self._screens[_LATEST], is_new, self._table, self._planes
        )
        return self._planes

    def _capture(self, slot: int) -> None:
        screen = self._screens[slot]
        self._ale.getScreen(screen)
        if not kernels.find_new_rows(screen, self._known, self._new_rows[slot]):
            self._palette[screen] = self._ale.getScreenRGB()
            self._known[screen] = True
            self._table = self._pair_table()

    def _pair_table(self) -> Bytes:
        """[channel, a, b]: the brighter of colours a and b. Without pooling, a equals b."""
        return to_planes(np.maximum(self._palette[:, None], self._palette[None, :]), self._color)
