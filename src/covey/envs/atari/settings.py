"""How an Atari game is played and shown to the network."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from covey.errors import SettingError
from covey.utils.settings import pair, setting

_FEWEST_ROWS = 16


@dataclass(frozen=True)
class AtariSettings:
    """Atari games"""

    frame_size: tuple[int, int] = setting(
        (42, 40),
        "The screen is averaged down to [height, width].",
        low=_FEWEST_ROWS,
        high=256,
        parse=pair,
    )
    crop_rows: tuple[int, int] | None = setting(
        None, "Show only these rows of the screen, [first, last]. Unset: all.", low=0, high=255
    )
    resize: bool = setting(True, "If false, frames keep the screen's own size.")
    color: bool = setting(False, "Show red, green and blue, not grey.")
    frame_stack: int = setting(2, "How many of the latest frames the network sees.", low=1, high=16)
    frame_skip: tuple[int, int] | None = setting(
        None,
        "Emulator frames in a step, or [fewest, most] to draw at random. "
        "Unset: the id's own, or 4 for a NoFrameskip id.",
        low=1,
        high=100,
        parse=pair,
    )
    max_pool: bool | None = setting(
        None,
        "Show the brighter of a step's last two frames, against flicker. "
        "Unset: only for a NoFrameskip id.",
    )
    noop_max: int = setting(
        0, "Start each game with up to this many idle frames, at random.", low=0, high=1000
    )
    life_loss_ends_episode: bool = setting(
        True, "Learn as if a lost life ended the game. Scores still cover whole games."
    )

    def __post_init__(self) -> None:
        if self.frame_skip and self.frame_skip[0] > self.frame_skip[1]:
            raise SettingError("frame_skip", "frame_skip must be [fewest, most], such as [2, 4].")

    def kept_rows(self, screen: gym.Space[Any]) -> slice:
        height = (screen.shape or ())[0]
        first, last = self.crop_rows or (0, height - 1)
        if not first + _FEWEST_ROWS - 1 <= last < height:
            raise SettingError(
                "crop_rows",
                f"crop_rows must keep at least {_FEWEST_ROWS} of the screen's rows, which run from "
                f"0 to {height - 1}, but it is {[first, last]}.",
            )
        return slice(first, last + 1)

    def stack_space(self, screen: gym.Space[Any]) -> gym.spaces.Box:
        """The space of stacked frames: oldest first, along the last axis."""
        rows, width = self.kept_rows(screen), (screen.shape or ())[1]
        size = self.frame_size if self.resize else (rows.stop - rows.start, width)
        channels = self.frame_stack * (3 if self.color else 1)
        return gym.spaces.Box(0, 255, (*size, channels), np.uint8)
