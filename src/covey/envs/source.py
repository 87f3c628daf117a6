"""From any way of naming an environment to a way of building it."""

import copy
import inspect
import pickle
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, TypeAlias

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from covey.envs.ids import find_spec_of
from covey.envs.old_gym import modernize
from covey.errors import InputError, missing_extra
from covey.utils.arguments import require_whole
from covey.utils.user_code import (
    bracketed_name,
    describe_failure,
    import_source,
    lasting_name,
    no_such_member,
    split_reference,
    unfindable,
)

Factory: TypeAlias = Callable[..., gym.Env[Any, Any]]
EnvLike: TypeAlias = str | Factory

_EXTRA_OF_PACKAGE = {"gymnasium.envs.box2d": "box2d", "gymnasium.envs.mujoco": "mujoco"}


@dataclass(frozen=True)
class EnvSource:
    """A raw environment, not yet built. It can be sent to a worker with cloudpickle."""

    name: str
    """What finds it again. An object that no text can find has its name in <brackets>."""
    maker: EnvSpec | Factory
    args: Mapping[str, Any]
    notes: Sequence[str] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._registrations(), type(self), *vars(self).values())

    @property
    def is_gymnasiums(self) -> bool:
        return str(getattr(self.maker, "entry_point", "")).startswith(("gymnasium.", "ale_py"))

    def make(self, index: int = 0) -> gym.Env[Any, Any]:
        """Build it. A constructor that takes `env_index` gets `index`, for ports and files."""
        constructor: Any = self.maker.entry_point if isinstance(self.maker, EnvSpec) else self.maker
        if isinstance(constructor, str):
            constructor = load_env_creator(constructor)
        args = copy.deepcopy(dict(self.args))  # a constructor may change a list that it is given
        if isinstance(args.get("frameskip"), list):  # ale-py wants a tuple, which TOML lacks
            args["frameskip"] = tuple(args["frameskip"])
        if constructor and "env_index" in inspect.signature(constructor).parameters:
            args["env_index"] = index

        @wraps(constructor, assigned=("metadata",), updated=())
        def construct(**arguments: Any) -> Any:
            env = modernize(constructor(**arguments))
            if isinstance(env, gym.vector.VectorEnv):
                raise _wants_factory("a vector environment")
            return env

        if not isinstance(self.maker, EnvSpec):
            return construct(**args)  # type: ignore[no-any-return]
        # The adapter goes beneath Gymnasium's wrappers, which take five values only.
        spec = self.maker if self.is_gymnasiums else replace(self.maker, entry_point=construct)
        return gym.make(spec, **args)

    def make_checked(self, index: int = 0) -> gym.Env[Any, Any]:
        """Build it for the first time, when a failure means that the user's input is wrong."""
        try:
            with warnings.catch_warnings(action="ignore"):  # a refusal is one message
                env = self.make(index)
        except InputError:
            raise
        except Exception as error:
            raise self._explain(error) from error
        spaces = (getattr(env, name, None) for name in ("observation_space", "action_space"))
        if not all(isinstance(space, gym.Space) for space in spaces):
            raise InputError(
                f"{self.name} gave a {type(env).__name__}, which lacks a Gymnasium "
                "observation_space or action_space.",
                "Return a gymnasium.Env that sets both.",
            )
        return env

    def _registrations(self) -> list[bytes]:
        """The user's code may make any id that the script, or what it imported, has registered."""
        packed = []
        for spec in [] if self.is_gymnasiums else gym.registry.values():
            with suppress(Exception):  # most are not needed, and one that is will be missed by name
                packed.append(cloudpickle.dumps(spec))
        return packed

    def _explain(self, error: Exception) -> InputError:
        if isinstance(error, gym.error.DependencyNotInstalled | ImportError):
            entry_point = str(getattr(self.maker, "entry_point", ""))
            for package, extra in _EXTRA_OF_PACKAGE.items():
                if entry_point.startswith(package):
                    return missing_extra(self.name, extra)
        cure = "Check each --env-arg" if self.args else "Fix that, or give --env-arg KEY=VALUE"
        return InputError(f"{self.name} could not be built: {describe_failure(error)}.", f"{cure}.")


def find_source(env: "EnvLike | EnvSource", args: Mapping[str, Any]) -> EnvSource:
    """Resolve an id, `module:id`, `file.py:Name`, `package.module:Name`, a class or a factory."""
    if isinstance(env, EnvSource):
        return env
    require_whole(args, "Give it again: --env-arg NAME=VALUE, or env_args={...} in Python.")
    if isinstance(env, str):
        return _find_named(env, args)
    return EnvSource(bracketed_name(env), _factory(env), args)


def names_user_code(name: str) -> bool:
    return ":" in name


def _find_named(name: str, args: Mapping[str, Any]) -> EnvSource:
    if name.startswith("<"):
        raise unfindable("environment", name, "env")
    if name.endswith(".py"):
        raise InputError(f"Say which class or function of the file to use, as in {name}:MyEnv.")
    if not names_user_code(name):
        spec, notes = find_spec_of(name)
        return EnvSource(name, spec, args, notes)

    where, member = split_reference(name)
    module = import_source(where)
    name = lasting_name(where, member)
    if hasattr(module, member):
        return _Imported(name, _factory(getattr(module, member)), args)
    if member.isidentifier() and member not in gym.registry:
        raise no_such_member(module, where, member)
    spec, notes = find_spec_of(member)
    return _Imported(name, spec, args, notes)


class _Imported(EnvSource):
    """Travels to a worker as its name, since the worker can import it for itself."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._registrations(), find_source, self.name, self.args)


def _arrive(registrations: list[bytes], build: Callable[..., EnvSource], *args: Any) -> EnvSource:
    """In another process."""
    if registrations:  # a package that is imported later registers its ids again
        warnings.filterwarnings("ignore", ".*Overriding environment")
    for packed in registrations:
        with suppress(Exception):
            spec = pickle.loads(packed)
            gym.registry[spec.id] = spec
    return build(*args)


def _factory(candidate: Any) -> Factory:
    if isinstance(candidate, gym.vector.VectorEnv):
        raise _wants_factory("a vector environment")
    if isinstance(candidate, gym.Env) or not callable(candidate):
        raise _wants_factory(f"an instance of {type(candidate).__name__}")
    return candidate  # type: ignore[no-any-return]


def _wants_factory(given: str) -> InputError:
    return InputError(
        f"covey builds its own copies of the environment, so it cannot take {given}.",
        "Give something that builds a single one, such as: lambda: MyEnv(...)",
    )
