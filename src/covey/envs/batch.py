"""`Envs` made of Gymnasium environments, stepped in turn."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from covey.envs.failures import FAILURES, rebuild, report
from covey.envs.history import History
from covey.envs.inspection import is_simulation
from covey.envs.interfaces import (
    NO_EPISODES,
    Episode,
    Episodes,
    NotRestorable,
    OnFailure,
    Step,
    logged_value,
)
from covey.envs.member import BatchMember
from covey.spaces import MASK, ActionDecoder
from covey.utils.heartbeat import Hung, heartbeat
from covey.utils.user_code import describe_failure

ENDS_RETURN = "covey.ends_return"
"""An `info` key: this step counts as a termination for learning, though the episode goes on."""

_REPLAY_SECONDS = 60.0


class EnvBatch:
    """`indices` number the environments across the run, and with `seed` fix every episode.

    Given `on_failure`, an environment that fails is rebuilt, and loses only its episode. With
    `same_starts`, all give their nth episode the same seed.
    """

    def __init__(
        self,
        make_env: Callable[[int], gym.Env[Any, Any]],
        indices: range,
        seed: int,
        on_failure: OnFailure | None = None,
        log_info: Sequence[str] = (),
        same_starts: bool = False,
    ) -> None:
        self._on_failure, self._log_info = on_failure, log_info
        self._members = [BatchMember(make_env, index, seed, same_starts) for index in indices]
        example = self._members[0]
        self._decode = ActionDecoder(example.env.action_space)
        self._action_dtype, self._history = np.dtype(np.int64), History(len(indices))
        self.observations = example.reader.allocate(len(indices))
        if example.read_mask.size:
            self.observations[MASK] = np.ones((len(indices), example.read_mask.size), bool)
        self._floats = [rows for rows in self.observations.values() if rows.dtype == np.float32]
        self._all_valid = np.ones(len(indices), bool)
        self._no_flags = [~self._all_valid] * 4
        self._no_finals = {name: rows[:0] for name, rows in self.observations.items()}
        for row, member in enumerate(self._members):
            member.show_in(self.observations, row)
            self._reset(member)

    def step(self, actions: NDArray[Any]) -> Step:
        self._action_dtype, rewards = actions.dtype, list[float]()
        self._history.add(actions.tobytes())
        ends: dict[int, tuple[bool, bool, dict[str, Any]]] = {}
        errors: dict[int, BaseException] = {}
        for member, action in zip(self._members, self._decode(actions), strict=True):
            try:
                reward, terminated, truncated, info = member.step(action)
                if terminated or truncated or (info and info.get(ENDS_RETURN, False)):
                    ends[len(rewards)] = terminated, truncated, info
            except FAILURES as error:
                reward, errors[len(rewards)] = 0.0, error
            rewards.append(reward)
        heartbeat.beat()
        for rows in self._floats:
            if np.count_nonzero(np.isfinite(rows)) < rows.size:  # cheaper than row by row
                errors = self._find_non_finite() | errors

        blank = np.zeros((4, len(actions)), bool) if ends or errors else self._no_flags
        terminations, truncations, resets, lost = blank
        flags = terminations, truncations, self._all_valid, resets, lost
        step = Step(np.array(rewards, np.float32), *flags, self._no_finals, NO_EPISODES)
        return self._start_anew(step, ends, errors) if ends or errors else step

    def snapshot(self) -> dict[str, Any]:
        history, members = self._history, enumerate(self._members)
        slots = [member.snapshot(history.of(row, member.length)) for row, member in members]
        return {"action_dtype": self._action_dtype.name, "slots": slots}

    def restore(self, saved: Mapping[str, Any], seconds: float | None) -> dict[int, str]:
        self._action_dtype = np.dtype(saved["action_dtype"])
        deadline, fresh = time.monotonic() + (seconds or _REPLAY_SECONDS), {}
        for row, (member, episode) in enumerate(zip(self._members, saved["slots"], strict=True)):
            try:
                if seconds == 0:
                    raise NotRestorable("replay_timeout is 0")
                if seconds is None and episode["length"] and not is_simulation(member.env):
                    raise NotRestorable(
                        "their actions are taken again only in a known simulation. If this is "
                        'one, give it metadata = {"simulation": True}'
                    )
                member.restore(episode, self._action_dtype, deadline)
            except FAILURES as error:
                fresh[row] = str(error)
                if not isinstance(error, NotRestorable):
                    fresh[row] = f"replaying raised {describe_failure(error)}"
                    member.rebuild()
                member.skip(episode)
                self._reset(member)
        none = np.zeros(0, np.uint8)
        taken = [
            none if row in fresh else slot.get("actions", none)
            for row, slot in enumerate(saved["slots"])
        ]
        self._history.begin_with(taken, self._action_dtype.itemsize * self._decode.width)
        return fresh

    @heartbeat.interruptible
    def close(self) -> None:
        for member in self._members:
            with suppress(Hung):
                member.env.close()

    def _find_non_finite(self) -> dict[int, BaseException]:
        errors: dict[int, BaseException] = {}
        for row, member in enumerate(self._members):
            try:
                member.require_finite()
            except FloatingPointError as error:
                errors[row] = error
        return errors

    def _start_anew(
        self,
        step: Step,
        ends: Mapping[int, tuple[bool, bool, dict[str, Any]]],
        errors: Mapping[int, BaseException],
    ) -> Step:
        """Complete the step for the rows that have ended or failed, and reset them."""
        for row, error in errors.items():  # all at once, since they may have one cause
            report(self._on_failure, self._members[row].index, error)
        rows, episodes = sorted({*ends, *errors}), []
        finals = {name: field[rows] for name, field in self.observations.items()}
        for row in rows:
            member = self._members[row]
            if row in errors:
                self._rebuild(member)
                step.rewards[row] = 0
                step.lost[row] = step.truncated[row] = step.reset[row] = True
                continue
            terminated, step.truncated[row], info = ends[row]
            step.terminated[row] = terminated or info.get(ENDS_RETURN, False)
            if terminated or step.truncated[row]:
                logged = tuple(logged_value(info.get(name)) for name in self._log_info)
                facts = member.index, member.score, member.length, not terminated, logged
                episodes.append(Episode(*facts))
                step.reset[row] = True
                self._reset(member)
        self._history.keep(max(member.length for member in self._members))
        return step._replace(final_observations=finals, episodes=Episodes.of(episodes))

    def _reset(self, member: BatchMember) -> None:
        try:
            member.reset()
        except FAILURES as error:
            report(self._on_failure, member.index, error)
            self._rebuild(member)

    def _rebuild(self, member: BatchMember) -> None:
        def attempt() -> None:
            member.rebuild()
            member.reset()

        rebuild(attempt, self._on_failure, member.index)
