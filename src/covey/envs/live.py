"""Reaching into the environments that a worker has running, through whatever wraps them."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from covey.envs.inspection import is_adapter, layers_of
from covey.envs.vector.sb3 import is_vec_env
from covey.utils.arguments import encode_arguments


class LiveEnvs:
    """`wanted` gives the attributes that the run's callback has set, as they are now."""

    def __init__(self, wanted: Callable[[], Mapping[str, Any]] = dict) -> None:
        self._wanted, self._applied = wanted, wanted()
        self._envs: dict[int, Any] = {}

    def tracking(self, make_env: Callable[[int], Any]) -> Callable[[int], Any]:
        """The same factory. Each environment has its attributes before its first reset."""

        def make(index: int) -> Any:
            env = self._envs[index] = make_env(index)
            for name, value in self._applied.items():
                set_attribute(env, name, copy.deepcopy(value))
            return env

        return make

    def steer(self) -> None:
        """Pass on the attributes that have changed."""
        before, self._applied = self._applied, self._wanted()
        for name, value in self._applied.items():
            if name not in before or not _is_same(before[name], value):
                for env in self._envs.values():
                    set_attribute(env, name, copy.deepcopy(value))

    def compute_reward(self, *arguments: Any) -> Any:
        return find_attribute(next(iter(self._envs.values())), "compute_reward")(*arguments)


def attribute_names(env: Any) -> frozenset[str] | None:
    """Unknown for a vector whose environments are in other processes."""
    *_, innermost = layers = _users_layers(env)
    if isinstance(innermost, AsyncVectorEnv) or hasattr(innermost, "remotes"):
        return None
    return frozenset(name for layer in layers for name in dir(layer))


def find_attribute(env: Any, name: str) -> Any:
    return next((getattr(layer, name) for layer in _users_layers(env) if name in dir(layer)), None)


def set_attribute(env: Any, name: str, value: Any) -> None:
    """On the layer that has it. One that only hands reads on would hide it from the next."""
    for layer in _users_layers(env):
        if name in dir(layer):
            return setattr(layer, name, value)
        if isinstance(layer, AsyncVectorEnv):
            return layer.set_attr(name, [value] * layer.num_envs)
        if is_vec_env(layer) and hasattr(layer, "remotes"):
            layer.env_method("set_wrapper_attr", name, value)
            return None
        if isinstance(layer, SyncVectorEnv) or (is_vec_env(layer) and "envs" in vars(layer)):
            for member in layer.envs:
                set_attribute(member, name, copy.deepcopy(value))
            return None
    return None


def _users_layers(env: Any) -> list[Any]:
    """An adapter of covey's has attributes of its own, which may have the same names."""
    return [one for one in layers_of(env) if not is_adapter(one)]


def _is_same(one: Any, other: Any) -> bool:
    return one is other or encode_arguments({"": one}) == encode_arguments({"": other})
