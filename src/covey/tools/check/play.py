"""Playing an environment at random, and inspecting everything that it returns."""

import hashlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from covey.envs.member import read_reward, require_info
from covey.errors import InputError
from covey.spaces import ActionDecoder, Field, MaskFinder, MaskReader, ObservationReader
from covey.tools.check.findings import Findings
from covey.utils.seeding import seed_globals
from covey.utils.user_code import describe_failure


@dataclass
class Played:
    actions: list[NDArray[Any]] = field(default_factory=list)
    """As a policy would draw them."""
    trace: list[tuple[str, bytes]] = field(default_factory=list)
    """Each reset and step, with a digest of what it returned."""
    rewards: list[float] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    """Of the episodes that ended."""
    observations: set[bytes] = field(default_factory=set)
    """Digests."""
    step_seconds: float = 0.0
    reset_seconds: float = 0.0
    terminations: int = 0
    truncations: int = 0
    has_mask: bool = False
    failed: bool = False

    @property
    def steps(self) -> int:
        return len(self.rewards)


class Player:
    def __init__(self, env: gym.Env[Any, Any], findings: Findings) -> None:
        self._env, self._findings, self._played = env, findings, Played()
        self._reader = ObservationReader(env.observation_space)
        self._decode = ActionDecoder(env.action_space)
        self._read_mask = MaskReader(env.action_space)
        self._find_mask = MaskFinder(env)
        self._rng = np.random.default_rng(0)
        self._previous: dict[str, tuple[Any, Any]] = {}

    def play(self, steps: int, seconds: float, script: Sequence[NDArray[Any]] = ()) -> Played:
        played, deadline, ended = self._played, time.monotonic() + seconds, True
        try:
            while played.steps < steps and (time.monotonic() < deadline or not played.steps):
                if ended:
                    self._call = "reset"
                    legal = self._reset(seed=played.terminations + played.truncations)
                self._call = f"step {played.steps + 1}"
                action = script[played.steps] if script else self._decode.random(legal, self._rng)
                legal, ended = self._step(action)
        except InputError as error:
            played.failed = True
            problem = f"At {self._call}: {error.cause}"
            self._findings.problem("failure", problem, error.cure or "Correct that.")
        except Exception as error:
            played.failed = True
            self._findings.problem(
                "failure",
                f"It failed at {self._call}: {describe_failure(error)}.",
                "Fix that line. Every action in the space must be safe, unless a mask forbids it.",
            )
        return played

    def _reset(self, seed: int) -> NDArray[np.bool_]:
        started = time.perf_counter()
        seed_globals(seed)
        observation, info = self._env.reset(seed=seed)
        self._played.reset_seconds += time.perf_counter() - started
        return self._inspect(observation, info, (), ended=False)

    def _step(self, action: NDArray[Any]) -> tuple[NDArray[np.bool_], bool]:
        played, [decoded] = self._played, self._decode(action[None])
        started = time.perf_counter()
        observation, reward, terminated, truncated, info = self._env.step(decoded)
        played.step_seconds += time.perf_counter() - started
        reward = read_reward(reward)
        if not math.isfinite(reward):
            self._findings.problem(
                "reward",
                f"The reward at {self._call} is {reward}.",
                "Return a finite number: look for a division by zero or an overflow.",
            )
        ends = bool(terminated), bool(truncated)
        legal = self._inspect(observation, info, (reward, *ends), ended=any(ends))
        played.actions.append(action)
        played.rewards.append(reward)
        played.lengths += [played.steps - sum(played.lengths)] * any(ends)
        played.terminations += ends[0]
        played.truncations += ends == (False, True)
        return legal, any(ends)

    def _inspect(
        self, observation: Any, info: Any, outcome: tuple[object, ...], ended: bool
    ) -> NDArray[np.bool_]:
        """Returns what is legal next."""
        require_info(info)
        self._reader.write(observation, self._reader.allocate(1), 0)
        digest = hashlib.blake2b()
        for part in self._reader.fields:
            value = observation
            for key in part.path:
                value = value[key]
            self._inspect_values(part, np.reshape(value, part.shape))
            self._inspect_reuse(part.name, value)
            digest.update(np.asarray(value).tobytes())
        self._played.observations.add(digest.digest())
        digest.update(repr(outcome).encode())
        self._played.trace.append((self._call, digest.digest()))

        mask = self._find_mask(observation, info) if self._read_mask.size else None
        self._played.has_mask |= mask is not None
        return np.ones(self._read_mask.size, bool) if mask is None else self._read_mask(mask, ended)

    def _inspect_values(self, field: Field, values: NDArray[Any]) -> None:
        name, space, numbers = field.name, field.space, values.astype(np.float64)
        if not np.isfinite(numbers).all():
            self._findings.problem(
                f"finite {name}",
                f"{name} holds NaN or infinity at {self._call}.",
                "Return finite numbers: look for a division by zero or an overflow.",
            )
            return
        low, high = (np.broadcast_to(bound, values.shape) for bound in field.bounds)
        # A float64 feature at a bound may lie a rounding error beyond its float32 twin.
        seen = values.astype(space.dtype) if np.issubdtype(space.dtype, np.floating) else numbers
        if (outside := np.argwhere(np.atleast_1d((seen < low) | (seen > high)))).size:
            place = tuple(outside[0].tolist())[: values.ndim]
            self._findings.warning(
                f"bounds {name}",
                f"{name}{list(place) or ''} is {values[place]} at {self._call}, outside its "
                f"space, which allows {low[place]:g} to {high[place]:g}.",
                "Widen observation_space, or clip the observation to it.",
            )
        if not np.issubdtype(space.dtype, np.floating) and (numbers % 1).any():
            self._findings.warning(
                f"type {name}",
                f"{name} holds fractions at {self._call}, but its space holds {space.dtype}.",
                "Give the space dtype=np.float32, or round the observation.",
            )

    def _inspect_reuse(self, name: str, value: Any) -> None:
        if name in self._previous and not np.array_equal(*self._previous[name], equal_nan=True):
            self._findings.warning(
                f"reuse {name}",
                f"{name} is a reused buffer: {self._call} overwrote the observation before it. "
                "covey copies each at once, but a wrapper or a replay that keeps one is misled.",
                "Return a copy, as in: return self.state.copy()",
            )
        self._previous[name] = (value, np.array(value))
