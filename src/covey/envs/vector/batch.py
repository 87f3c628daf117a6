"""`Envs` made of one vector environment."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from covey.envs.failures import FAILURES, rebuild, report
from covey.envs.interfaces import NO_EPISODES, OnFailure, Step
from covey.envs.vector.autoreset import Vector
from covey.errors import InputError
from covey.spaces import Observations, Spaces
from covey.utils.heartbeat import Hung, heartbeat
from covey.utils.seeding import Stream, derive_seed


class VectorBatch:
    """Given `on_failure`, a vector that fails is rebuilt, and loses only its open episodes."""

    def __init__(
        self,
        make_env: Callable[[], VectorEnv[Any, Any, Any]],
        spaces: Spaces,
        indices: range,
        seed: int,
        on_failure: OnFailure | None = None,
        log_info: Sequence[str] = (),
    ) -> None:
        self._make_env, self._spaces, self._indices, self._seed = make_env, spaces, indices, seed
        self._on_failure, self._log_info = on_failure, log_info
        self._builds = 0
        self._build()

    @property
    def observations(self) -> Observations:
        return self._vector.observations

    def step(self, actions: NDArray[Any]) -> Step:
        before, valid = self.observations, ~self._vector.awaits_reset
        try:
            return self._vector.step(self._vector.decode.batch(actions))
        except FAILURES as error:
            report(self._on_failure, self._indices.start, error)
            rebuild(self._rebuild, self._on_failure, self._indices.start)
        none, every = np.zeros(len(actions), bool), np.ones(len(actions), bool)
        rewards = np.zeros(len(actions), np.float32)
        finals = {name: rows[valid] for name, rows in before.items()}
        return Step(rewards, none, valid, valid, every, valid, finals, NO_EPISODES)

    def snapshot(self) -> dict[str, Any]:
        return {}

    def restore(self, saved: Mapping[str, Any], seconds: float | None) -> dict[int, str]:
        return dict.fromkeys(range(len(self._indices)), "a vector's state cannot be saved")

    @heartbeat.interruptible
    def close(self) -> None:
        with suppress(Hung):
            self._vector.env.close()

    @heartbeat.interruptible
    def _rebuild(self) -> None:
        with suppress(*FAILURES):  # it has failed already
            self._vector.env.close()
        self._build()

    def _build(self) -> None:
        first, self._builds = self._indices.start, self._builds + 1
        self._vector = Vector(self._make_env(), self._spaces, first, self._log_info)
        if self._vector.width != len(self._indices):
            raise InputError(
                f"The vector has {self._vector.width} environments, not {len(self._indices)}.",
                "Have the factory pass num_envs on, or build the same number each time.",
            )
        # Halved, since each environment may add its own number to it.
        self._vector.reset(derive_seed(self._seed, Stream.EPISODES, first, self._builds) // 2)
