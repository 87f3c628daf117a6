"""The fast path: the emulator driven directly, showing stacked frames."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from ale_py import Action, ALEInterface, ALEState, LoggerMode, roms

from covey.envs.atari.frames import FrameStack
from covey.envs.atari.rules import Rules
from covey.envs.atari.screen import ScreenReader
from covey.envs.atari.settings import AtariSettings
from covey.envs.batch import ENDS_RETURN
from covey.envs.interfaces import Clonable, NotRestorable
from covey.kernels.frames import Bytes
from covey.spaces import Spaces


class FastAtari(gym.Env[Any, int], Clonable):
    """For the same seed and actions, this plays the very game that the stock environment does.

    The first `reset` needs a seed. Every observation is the same array, overwritten.
    """

    def __init__(self, rules: Rules, settings: AtariSettings, raw_spaces: Spaces) -> None:
        ALEInterface.setLoggerMode(LoggerMode.Error)
        self.ale = ALEInterface()
        self._rules = rules
        self._watch_lives = settings.life_loss_ends_episode
        screen_size = (raw_spaces.observation.shape or ())[:2]
        self._screen = ScreenReader(self.ale, screen_size, settings.color)
        self._stack = FrameStack(raw_spaces.observation, settings)
        self.observation_space = self._stack.space
        self.action_space = raw_spaces.action

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Bytes, dict[str, Any]]:
        if seed is not None:
            self._load_game(seed)
        self.ale.reset_game()
        for _ in range(self._rules.draw_noops(self.np_random)):
            self.ale.act(self._actions[0])
        self._lives, self._steps = self.ale.lives(), 0
        self._stack.clear()
        return self._observe(pool=False), {}

    def step(self, action: int) -> tuple[Bytes, float, bool, bool, dict[str, Any]]:
        ale, button = self.ale, self._actions[action]
        reward = 0
        for _ in range(self._rules.draw_skip(self.np_random) - 1):
            reward += ale.act(button)
        if self._rules.max_pool:
            self._screen.hold()
        reward += ale.act(button)

        lives_before, self._lives = self._lives, ale.lives()
        info = {ENDS_RETURN: self._watch_lives and self._lives < lives_before}
        self._steps += 1
        terminated = ale.game_over(with_truncation=False)
        truncated = ale.game_truncated() or self._steps == self._rules.step_limit
        return self._observe(self._rules.max_pool), reward, terminated, truncated, info

    def clone(self) -> dict[str, Any]:
        emulator = self.ale.cloneState(include_rng=True).serialize()
        return {
            "emulator": np.frombuffer(emulator, np.uint8).copy(),
            "frames": self._stack.frames.copy(),
            "generator": self.np_random.bit_generator.state,
            "steps": self._steps,
        }

    def restore(self, clone: Mapping[str, Any]) -> Bytes:
        # The emulator's state leaves out the screen, and the action that may stick.
        if self._rules.arguments["repeat_action_probability"]:
            raise NotRestorable("the emulator cannot save a game with sticky actions")
        if self._rules.max_pool and self._rules.skip[0] == 1:
            raise NotRestorable("the emulator cannot save the screen that a one-frame step pools")
        self.ale.restoreState(ALEState(clone["emulator"].tobytes()))
        self.np_random.bit_generator.state = clone["generator"]
        self._lives, self._steps = self.ale.lives(), clone.get("steps", 0)
        self._stack.frames[:] = clone["frames"]
        return self._stack.frames

    def _observe(self, pool: bool) -> Bytes:
        return self._stack.push(*self._screen.read(pool))

    def _load_game(self, seed: int) -> None:
        ale, arguments = self.ale, self._rules.arguments
        # Split as the stock game splits it: one word for frame skips, one for sticky actions.
        skip_seed, emulator_seed = np.random.SeedSequence(seed).generate_state(2)
        self.np_random = np.random.default_rng(int(skip_seed))
        # The emulator reads these only as it loads a ROM.
        ale.setInt("random_seed", int(emulator_seed.astype(np.int32)))
        ale.setFloat("repeat_action_probability", arguments["repeat_action_probability"])
        ale.setInt("max_num_frames_per_episode", arguments.get("max_num_frames_per_episode") or 0)
        rom: Any = roms.get_rom_path(arguments["game"])
        ale.loadROM(rom)  # as a path, since Windows would misread the same as text
        if arguments.get("mode") is not None:
            ale.setMode(arguments["mode"])
        if arguments.get("difficulty") is not None:
            ale.setDifficulty(arguments["difficulty"])
        use_all = arguments.get("full_action_space")
        self._actions: list[Action] = (
            ale.getLegalActionSet() if use_all else ale.getMinimalActionSet()
        )
