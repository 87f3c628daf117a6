"""Reading the screen as palette indices, which costs a thirtieth of reading it as colours."""

import numpy as np
from ale_py import ALEInterface

from covey.envs.atari import kernels
from covey.envs.atari.frames import to_planes
from covey.envs.atari.kernels import Bytes


class Palette:
    """ale-py has no call for a game's palette, so each colour is learned when it first shows."""

    def __init__(self, color: bool) -> None:
        self._color = color
        self._known = np.zeros(256, bool)
        self._rgb = np.zeros((256, 3), np.uint8)
        self.table = self._pair_table()

    def read_screen(self, ale: ALEInterface, screen: Bytes) -> None:
        """Fill `screen` with palette indices, all of which `table` then covers."""
        ale.getScreen(screen)
        if not kernels.all_known(screen, self._known):
            self._rgb[screen] = ale.getScreenRGB()
            self._known[screen] = True
            self.table = self._pair_table()

    def _pair_table(self) -> Bytes:
        """[channel, a, b]: the brighter of colours a and b. Without pooling, a equals b."""
        return to_planes(np.maximum(self._rgb[:, None], self._rgb[None, :]), self._color)
