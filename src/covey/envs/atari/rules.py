"""What an Atari id, its arguments and our settings add up to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from covey.envs.atari.settings import AtariSettings
from covey.envs.source import EnvSource
from covey.errors import unknown

_ALE_ENTRY_POINT = "ale_py.env:AtariEnv"
_USUAL_SKIP = 4
_KNOWN_ARGS = (
    "difficulty",
    "frameskip",
    "full_action_space",
    "game",
    "max_num_frames_per_episode",
    "mode",
    "obs_type",
    "render_mode",
    "repeat_action_probability",
)


def is_atari(source: EnvSource) -> bool:
    """Whether this is an Atari id seen through its colour screen. A factory's game stays raw."""
    return (
        isinstance(source.maker, EnvSpec)
        and source.maker.entry_point == _ALE_ENTRY_POINT
        and _arguments(source).get("obs_type", "rgb") == "rgb"
    )


@dataclass(frozen=True)
class Rules:
    """The fast path and the stock game both follow these, which is why they agree."""

    arguments: dict[str, Any]
    """Those of ale-py's own `AtariEnv`."""
    skip: tuple[int, int]
    """The fewest and the most frames in a step."""
    max_pool: bool
    noop_max: int

    @classmethod
    def of(cls, source: EnvSource, settings: AtariSettings) -> "Rules":
        arguments = _arguments(source)
        for name in arguments:
            if name not in _KNOWN_ARGS:
                raise unknown("Atari argument", name, _KNOWN_ARGS)
        own = arguments["frameskip"]
        if isinstance(own, int):
            skip = (_USUAL_SKIP, _USUAL_SKIP) if own == 1 else (own, own)
        else:
            skip = (own[0], own[1] - 1)  # ale-py's range leaves out its top
        max_pool = own == 1 if settings.max_pool is None else settings.max_pool
        return cls(arguments, settings.frame_skip or skip, max_pool, settings.noop_max)

    def draw_skip(self, rng: np.random.Generator) -> int:
        fewest, most = self.skip
        return fewest if fewest == most else int(rng.integers(fewest, most + 1))

    def draw_noops(self, rng: np.random.Generator) -> int:
        return int(rng.integers(1, self.noop_max + 1)) if self.noop_max else 0

    def describe(self) -> str:
        fewest, most = self.skip
        frames = f"{fewest}" if fewest == most else f"{fewest} to {most}"
        sticky = self.arguments["repeat_action_probability"]
        parts = [f"{frames} frames a step", f"sticky actions {sticky or 'off'}"]
        parts += ["the last two frames pooled"] * self.max_pool
        parts += [f"up to {self.noop_max} no-op starts"] * bool(self.noop_max)
        return ", ".join(parts)


def _arguments(source: EnvSource) -> dict[str, Any]:
    assert isinstance(source.maker, EnvSpec)
    return {**source.maker.kwargs, **source.args}
