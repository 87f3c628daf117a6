"""What can be told of an environment from the objects that it is made of."""

import ast
import hashlib
import inspect
import json
import sys
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import gymnasium as gym

from covey.envs.games.game import is_pettingzoo
from covey.envs.vector.sb3 import is_vec_env
from covey.errors import InputError
from covey.utils.arguments import encode_arguments, shareable
from covey.utils.imports import users_files

_SIMULATORS = ("gymnasium.", "ale_py.", "pettingzoo.", "covey.envs.")


def is_adapter(layer: Any) -> bool:
    """Whether it is one of covey's own, around the user's environment."""
    return type(layer).__module__.startswith("covey.envs.")


def layers_of(env: Any) -> Iterator[Any]:
    """Its wrappers from the outside in, and last the environment itself, or a vector's first."""
    while env is not None:
        yield env
        if isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
            env = env.env
        elif is_adapter(env):
            env = getattr(env, "inner", None)
        elif is_pettingzoo(env):
            wrapped = (vars(env).get(name) for name in ("env", "aec_env"))
            env = next(filter(is_pettingzoo, wrapped), None)
        elif isinstance(env, gym.vector.SyncVectorEnv) or is_vec_env(env):
            env = vars(env).get("venv") or next(iter(vars(env).get("envs", ())), None)
        else:
            env = None


def is_simulation(env: Any) -> bool:
    """Whether its actions are known to move nothing real."""
    layers = list(layers_of(env))
    is_declared = any(getattr(layer, "metadata", {}).get("simulation") is True for layer in layers)
    return is_declared or all(type(layer).__module__.startswith(_SIMULATORS) for layer in layers)


def require_no_running_statistics(env: Any) -> None:
    """Each copy would have its own, and a saved agent would meet a copy that has none."""
    for layer in layers_of(env):
        has_statistics = vars(layer).keys() & {"obs_rms", "return_rms", "ret_rms"}
        if has_statistics and getattr(
            layer, "update_running_mean", getattr(layer, "training", True)
        ):
            raise InputError(
                f"{type(layer).__name__} keeps running statistics that no saved agent would have, "
                "so the agent would play far worse than it trained.",
                "Remove that wrapper: covey normalises observations and rewards by itself, and "
                "saves what it needs.",
            )


def fingerprint(env: Any, maker: Any, args: Mapping[str, Any]) -> str:
    """A digest of its arguments and of the user's code behind it, less comments and layout.

    Of a script or a notebook only the environment's classes count, since the rest is what trains.
    """
    classes = [kind for layer in layers_of(env) for kind in type(layer).__mro__]
    files, sources = [], []
    for part in (*classes, maker):
        name = getattr(part, "__module__", "")
        if name == "__main__" and isinstance(part, type):
            with suppress(OSError, TypeError):  # typed at a prompt
                sources.append(textwrap.dedent(inspect.getsource(part)).encode())
        elif name != "__main__" and (file := getattr(sys.modules.get(name), "__file__", None)):
            files += [Path(file).absolute()] * (getattr(part, "__name__", "") != "<lambda>")
    sources += [file.read_bytes() for file in users_files(set(files))]

    spec, arguments = getattr(env, "spec", None), dict[str, Any]()
    for table in (getattr(spec, "kwargs", {}), args):
        with suppress(InputError):  # a registration may hold any object
            arguments |= encode_arguments(shareable(table))
    arguments.pop("num_envs", None)
    facts = [getattr(spec, name, None) for name in ("id", "max_episode_steps")]
    facts += [type(list(layers_of(env))[-1]).__name__, sorted(arguments.items())]
    facts += sorted(set(map(_normalized, sources)))
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:12]


@lru_cache(256)
def _normalized(source: bytes) -> str:
    with suppress(SyntaxError, ValueError):
        source = ast.unparse(ast.parse(source)).encode(errors="replace")
    return hashlib.sha256(source).hexdigest()
