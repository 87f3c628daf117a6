"""Environments written for the old Gym, or for no library at all, as Gymnasium ones."""

import inspect
from typing import Any

import gymnasium as gym
from gymnasium import spaces

from covey.envs.games.game import Game, is_pettingzoo
from covey.envs.vector.sb3 import FromVecEnv, is_vec_env
from covey.errors import InputError


def modernize(env: Any) -> Any:
    """Wrap what a user's code built. What has no spaces is returned as it is, to be refused."""
    if isinstance(env, gym.vector.VectorEnv):
        return env
    if is_pettingzoo(env):
        return Game(env)
    if is_vec_env(env):
        return FromVecEnv(env)
    if not isinstance(env, gym.Env):
        try:
            env = _Foreign(env)
        except (AttributeError, TypeError):
            return env
    has_spaces = all(hasattr(env, name) for name in ("observation_space", "action_space"))
    return EitherApi(env) if has_spaces else env


class EitherApi(gym.Wrapper[Any, Any, Any, Any]):
    """Takes `reset` with or without a seed and an `info`, and `step` with four or five values."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self._inner: Any = env.inner if isinstance(env, _Foreign) else env
        # The old Gym's wrappers pass any keyword on, so the innermost `reset` decides.
        innermost = (
            self._inner if env is self._inner else getattr(self._inner, "unwrapped", self._inner)
        )
        parameters = inspect.signature(innermost.reset).parameters
        takes_any = any(value.kind is value.VAR_KEYWORD for value in parameters.values())
        self._takes_seed = "seed" in parameters or takes_any
        self.has_four_values = False

    def __getattr__(self, name: str) -> Any:
        """The user never asked for this wrapper, so it hides nothing of theirs."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._inner, name)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        keywords = {} if options is None else {"options": options}
        if self._takes_seed:
            keywords["seed"] = seed
        elif seed is not None:
            gym.Env.reset(self.unwrapped, seed=seed)  # its `np_random`
            if callable(getattr(self._inner, "seed", None)):
                self._inner.seed(seed)
        result = self._inner.reset(**keywords)
        if result is None:
            raise InputError("reset returned None.", "End it with: return observation, {}")
        has_info = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        space = self.observation_space
        if has_info and not (isinstance(space, spaces.Tuple) and _is_like(result, space)):
            return result  # type: ignore[no-any-return]
        return result, {}

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self._inner.step(action)
        count = len(result) if isinstance(result, tuple | list) else 1
        if count == 5:
            return result  # type: ignore[no-any-return]
        if count != 4:
            raise InputError(
                "step must return (observation, reward, terminated, truncated, info), but it "
                f"returned {count} value{'s' * (count != 1)}."
            )
        self.has_four_values = True
        observation, reward, done, info = result
        info = info or {}
        timed_out = bool(done and info.get("TimeLimit.truncated"))
        return observation, reward, bool(done) and not timed_out, timed_out, info

    def render(self) -> Any:
        """The old Gym asks for an image here, and not in the constructor."""
        if not hasattr(self._inner, "render"):
            raise NotImplementedError
        if "mode" in inspect.signature(self._inner.render).parameters:
            return self._inner.render(mode="rgb_array")
        return self._inner.render()


class _Foreign(gym.Env[Any, Any]):
    """Gives an object that is no `gymnasium.Env` the spaces and the family of one."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner
        self.observation_space = _convert(inner.observation_space)
        self.action_space = _convert(inner.action_space)

    def close(self) -> None:
        if hasattr(self.inner, "close"):
            self.inner.close()


def _is_like(pair: tuple[Any, Any], space: Any) -> bool:
    """Whether what looks like (observation, info) is an observation that ends in a dictionary."""
    last = space.spaces[-1]
    return len(space) == 2 and isinstance(last, spaces.Dict) and set(last) == set(pair[1])


def _convert(space: Any) -> gym.Space[Any]:
    """The old Gym's spaces, known by their names so that it need not be imported."""
    if isinstance(space, gym.Space):
        return space
    names = {kind.__name__ for kind in type(space).__mro__}
    if "Box" in names:
        return spaces.Box(space.low, space.high, space.shape, space.dtype)
    if "Discrete" in names:
        return spaces.Discrete(space.n, start=getattr(space, "start", 0))
    if "MultiDiscrete" in names:
        return spaces.MultiDiscrete(space.nvec)
    if "MultiBinary" in names:
        return spaces.MultiBinary(space.n)
    if "Dict" in names:
        return spaces.Dict([(key, _convert(child)) for key, child in space.spaces.items()])
    if "Tuple" in names:
        return spaces.Tuple(map(_convert, space.spaces))
    raise TypeError(f"{space!r} is not a space")
