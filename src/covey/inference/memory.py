"""What an agent remembers of the episodes that it is playing."""

import copy
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from covey.nets.policy import Actor
from covey.spaces import Observations
from covey.spaces.traces import Traces
from covey.storage.model_file import Model


class Memory:
    """A row for each episode: the policy's state, and any stacked frames or traces."""

    def __init__(self, model: Model, rows: int) -> None:
        policy, space = model.policy, model.raw_spaces.observation
        self.state, self.awaits_rewards = policy.initial_state(rows), False
        self._sees_reward, self._hear = policy.sees_reward, getattr(policy, "hear", None)
        self._traces = Traces(space) if policy.settings.memory_traces else None
        self._before: NDArray[np.float32] | None = None
        self._is_new = np.ones(rows, bool)
        self._frames = []
        if model.atari:
            from covey.envs.atari.frames import FrameStack  # Numba is slow to load

            self._frames = [FrameStack(space, model.atari) for _ in range(rows)]

    @property
    def holds_anything(self) -> bool:
        return bool(self.state.shape[1] or self._traces or self._frames)

    def forget(self, rows: NDArray[np.bool_]) -> None:
        """Those begin new episodes."""
        self.state, self._is_new = (
            self.state * torch.from_numpy(~rows)[:, None],
            self._is_new | rows,
        )
        for frames, is_new in zip(self._frames, rows, strict=False):
            if is_new:
                frames.clear()

    def preview(self, raw: Observations) -> Observations:
        """What the policy would get next."""
        return self._see(raw, copy.deepcopy(self._frames))

    def act(self, actor: Actor, raw: Observations, rng: np.random.Generator | None) -> NDArray[Any]:
        seen = self._see(raw, self._frames)
        if self._traces:
            self._before, self._is_new[:] = seen["obs"], False
        actions, _, self.state = actor.act(seen, self.state, rng)
        self.awaits_rewards = self._sees_reward
        return actions

    def hear(self, rewards: Any) -> None:
        self.awaits_rewards = False
        if self._hear:
            self.state = self._hear(self.state, torch.tensor(np.asarray(rewards, np.float32)))

    def _see(self, raw: Observations, stacks: list[Any]) -> Observations:
        if stacks:
            pairs = zip(stacks, raw["obs"], strict=True)
            return raw | {"obs": np.stack([stack.push_rgb(screen) for stack, screen in pairs])}
        if not self._traces:
            return raw
        seen = self._traces(raw, self._before)
        if self._before is not None and self._is_new.any():
            seen["obs"][self._is_new] = self._traces(raw, None)["obs"][self._is_new]
        return seen
