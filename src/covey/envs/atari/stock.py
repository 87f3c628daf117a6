"""The stock Gymnasium game, with any skipping, pooling and no-op starts that training had."""

from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from covey.envs.atari.rules import Rules
from covey.envs.atari.settings import AtariSettings
from covey.envs.source import EnvSource

Screen = NDArray[np.uint8]


def make_stock_game(source: EnvSource, settings: AtariSettings) -> gym.Env[Any, Any]:
    rules = Rules.of(source, settings)
    fewest, most = rules.skip

    def with_skip(frameskip: int | tuple[int, int]) -> gym.Env[Any, Any]:
        args = {**source.args, "frameskip": frameskip, "max_episode_steps": -1}  # -1 is no limit
        game: gym.Env[Any, Any] = replace(source, args=args).make_checked()
        return game

    if rules.max_pool or rules.noop_max:
        game: gym.Env[Any, Any] = FrameRules(with_skip(1), rules)
    else:
        game = with_skip(fewest if fewest == most else (fewest, most + 1))
    return gym.wrappers.TimeLimit(game, rules.step_limit) if rules.step_limit else game


class FrameRules(gym.Wrapper[Screen, int, Screen, int]):
    """Applies `Rules` to a game that steps one frame at a time. Frames stay full-size RGB."""

    def __init__(self, env: gym.Env[Screen, int], rules: Rules) -> None:
        super().__init__(env)
        self._rules = rules

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Screen, dict[str, Any]]:
        self._screen, info = self.env.reset(seed=seed, options=options)
        noop: Any = np.zeros(3, np.float32) if self._rules.arguments["continuous"] else 0
        for _ in range(self._rules.draw_noops(self.np_random)):
            self._screen, *_, info = self.env.step(noop)
        return self._screen, info

    def step(self, action: int) -> tuple[Screen, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self._rules.draw_skip(self.np_random)):
            earlier = self._screen
            self._screen, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
        shown = np.maximum(earlier, self._screen) if self._rules.max_pool else self._screen
        return shown, total, terminated, truncated, info
