"""The stock game shown as stacked frames, for what the fast path cannot play."""

from typing import Any

import gymnasium as gym

from covey.envs.atari.frames import FrameStack
from covey.envs.atari.settings import AtariSettings
from covey.envs.batch import ENDS_RETURN
from covey.kernels.frames import Bytes


class StackedGame(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, game: gym.Env[Any, Any], settings: AtariSettings) -> None:
        super().__init__(game)
        self._stack = FrameStack(game.observation_space, settings)
        self._watch_lives = settings.life_loss_ends_episode
        self.observation_space = self._stack.space

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[Bytes, dict[str, Any]]:
        screen, info = self.env.reset(seed=seed, options=options)
        self._lives = info["lives"]
        self._stack.clear()
        return self._stack.push_rgb(screen), info

    def step(self, action: Any) -> tuple[Bytes, Any, bool, bool, dict[str, Any]]:
        screen, reward, terminated, truncated, info = self.env.step(action)
        lives_before, self._lives = self._lives, info["lives"]
        info[ENDS_RETURN] = self._watch_lives and self._lives < lives_before
        return self._stack.push_rgb(screen), reward, terminated, truncated, info
