"""`Envs` made of Gymnasium environments, stepped in turn."""

import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from covey.envs.inspection import is_simulation
from covey.envs.interfaces import Episode, NotRestorable, OnFailure, Step
from covey.envs.slot import Slot
from covey.pulse import Hung, pulse
from covey.spaces import MASK, ActionDecoder
from covey.user_code import describe_failure

ENDS_RETURN = "covey.ends_return"
"""An `info` key: this step counts as a termination for learning, though the episode goes on."""

_FAILURES = (Exception, Hung)
_REPLAY_SECONDS = 60.0
_LONGEST_INFO_TEXT = 200
_REBUILD_PAUSES = (0.2, 1.0)  # a simulator may take a moment to give up its port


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
        self._slots = [Slot(make_env, index, seed, same_starts) for index in indices]
        example = self._slots[0]
        self._decode = ActionDecoder(example.env.action_space)
        self._action_dtype = np.dtype(np.int64)
        self.observations = example.reader.allocate(len(indices))
        if example.read_mask.size:
            self.observations[MASK] = np.ones((len(indices), example.read_mask.size), bool)
        self._floats = [rows for rows in self.observations.values() if rows.dtype == np.float32]
        for row, slot in enumerate(self._slots):
            slot.show_in(self.observations, row)
            self._reset(slot)

    def step(self, actions: NDArray[Any]) -> Step:
        size, self._action_dtype = len(self._slots), actions.dtype
        terminations, truncations, resets, lost = np.zeros((4, size), bool)
        step = Step(np.zeros(size, np.float32), terminations, truncations, resets, lost, [], [])
        ends: dict[int, tuple[bool, bool, dict[str, Any]]] = {}
        errors: dict[int, BaseException] = {}
        for row, (slot, action) in enumerate(zip(self._slots, self._decode(actions), strict=True)):
            try:
                step.rewards[row], terminated, truncated, info = slot.step(action, actions[row])
                if terminated or truncated or info.get(ENDS_RETURN, False):
                    ends[row] = terminated, truncated, info
            except _FAILURES as error:
                errors[row] = error
        if not all(np.isfinite(rows).all() for rows in self._floats):  # cheaper than row by row
            for row, slot in enumerate(self._slots):
                try:
                    slot.require_finite()
                except FloatingPointError as error:
                    errors.setdefault(row, error)

        for row, failure in errors.items():  # all at once, since they may have one cause
            self._report(self._slots[row], failure)
        for row in sorted(ends | errors):
            if row in errors:
                self._rebuild(self._slots[row])
                step.rewards[row] = 0
                step.lost[row] = step.truncated[row] = step.reset[row] = True
                step.final_observations.append(self._slots[row].shown())
            else:
                self._end(step, row, *ends[row])
        return step

    def snapshot(self) -> dict[str, Any]:
        slots = [slot.snapshot() for slot in self._slots]
        return {"action_dtype": self._action_dtype.name, "slots": slots}

    def restore(self, saved: Mapping[str, Any], seconds: float | None) -> dict[int, str]:
        self._action_dtype = np.dtype(saved["action_dtype"])
        deadline, fresh = time.monotonic() + (seconds or _REPLAY_SECONDS), {}
        for row, (slot, episode) in enumerate(zip(self._slots, saved["slots"], strict=True)):
            try:
                if seconds == 0:
                    raise NotRestorable("replay_timeout is 0")
                if seconds is None and episode["length"] and not is_simulation(slot.env):
                    raise NotRestorable(
                        "their actions are taken again only in a known simulation. If this is "
                        'one, give it metadata = {"simulation": True}'
                    )
                slot.restore(episode, self._action_dtype, deadline)
            except _FAILURES as error:
                fresh[row] = str(error)
                if not isinstance(error, NotRestorable):
                    fresh[row] = f"replaying raised {describe_failure(error)}"
                    slot.rebuild()
                slot.skip(episode)
                self._reset(slot)
        return fresh

    @pulse.interruptible
    def close(self) -> None:
        for slot in self._slots:
            with suppress(Hung):
                slot.env.close()

    def _end(
        self, step: Step, row: int, terminated: bool, truncated: bool, info: dict[str, Any]
    ) -> None:
        slot = self._slots[row]
        step.terminated[row] = terminated or info.get(ENDS_RETURN, False)
        step.truncated[row] = truncated
        step.final_observations.append(slot.shown())
        if terminated or truncated:
            logged = tuple(_plain(info.get(name)) for name in self._log_info)
            episode = Episode(slot.index, slot.score, slot.length, not terminated, logged)
            step.episodes.append(episode)
            step.reset[row] = True
            self._reset(slot)

    def _reset(self, slot: Slot) -> None:
        try:
            slot.reset()
        except _FAILURES as error:
            self._report(slot, error)
            self._rebuild(slot)

    def _report(self, slot: Slot, error: BaseException) -> None:
        if self._on_failure is None:
            raise error
        self._on_failure(slot.index, "".join(traceback.format_exception(error)))

    def _rebuild(self, slot: Slot) -> None:
        """If this keeps failing, so does the batch."""
        for pause in (*_REBUILD_PAUSES, None):
            try:
                slot.rebuild()
                slot.reset()
                return
            except _FAILURES as error:
                if pause is None:
                    raise
                self._report(slot, error)
                time.sleep(pause)


def _plain(value: Any) -> float | str | None:
    """An `info` field as a number or short text, which can go to another process and a table."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if isinstance(value, bool):
        return int(value)
    if value is None or type(value) in (int, float):
        return value  # type: ignore[no-any-return]
    return str(value)[:_LONGEST_INFO_TEXT]
