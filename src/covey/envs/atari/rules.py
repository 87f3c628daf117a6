"""What an Atari id, its arguments and our settings add up to."""

import inspect
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator

from covey.envs.atari.settings import AtariSettings
from covey.envs.source import EnvSource
from covey.errors import unknown

_ALE_ENTRY_POINT = "ale_py.env:AtariEnv"
_USUAL_SKIP = 4


def is_atari(source: EnvSource) -> bool:
    """Whether this is an Atari id seen through its colour screen. A factory's game stays raw."""
    entry = source.maker.entry_point if isinstance(source.maker, EnvSpec) else ""
    name = f"{entry.__module__}:{entry.__name__}" if isinstance(entry, type) else entry
    if name != _ALE_ENTRY_POINT:
        return False
    arguments = _arguments(source)
    return arguments["obs_type"] == "rgb" and not arguments["sound_obs"]


@dataclass(frozen=True)
class Rules:
    """The fast path and the stock game both follow these, which is why they agree."""

    arguments: dict[str, Any]
    """Those of ale-py's own `AtariEnv`."""
    skip: tuple[int, int]
    """The fewest and the most frames in a step."""
    max_pool: bool
    noop_max: int
    step_limit: int | None
    """Gymnasium's `max_episode_steps`, in these steps."""
    suit_fast_path: bool

    @classmethod
    def of(cls, source: EnvSource, settings: AtariSettings) -> "Rules":
        arguments = _arguments(source)
        assert isinstance(source.maker, EnvSpec)
        limit = arguments.pop("max_episode_steps", None) or source.maker.max_episode_steps
        for name in arguments:
            if name not in _defaults():
                raise unknown("Atari argument", name, [*_defaults(), "max_episode_steps"])
        own = arguments["frameskip"]
        if isinstance(own, int):
            skip = (_USUAL_SKIP, _USUAL_SKIP) if own == 1 else (own, own)
        else:
            skip = (own[0], own[1] - 1)  # ale-py's range leaves out its top
        max_pool = own == 1 if settings.max_pool is None else settings.max_pool
        own_frames = own if isinstance(own, int) else sum(skip) / 2
        skip = settings.frame_skip or skip
        # The limit counts the id's own steps, so it allows the same frames at any skip.
        limit = math.ceil(limit * own_frames / (sum(skip) / 2)) if limit and limit > 0 else None
        is_usual = not (arguments["continuous"] or source.maker.additional_wrappers)
        return cls(arguments, skip, max_pool, settings.noop_max, limit, is_usual)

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
    return {**_defaults(), **source.maker.kwargs, **source.args}


def _defaults() -> dict[str, Any]:
    parameters = inspect.signature(load_env_creator(_ALE_ENTRY_POINT)).parameters
    return {name: parameter.default for name, parameter in parameters.items()}
