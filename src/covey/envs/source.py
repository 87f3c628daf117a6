"""From any way of naming an environment to a way of building it."""

import copy
import inspect
import pickle
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import wraps
from numbers import Integral
from typing import Any, TypeAlias

import cloudpickle
import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import VectorEnv

from covey.envs.games.game import Game
from covey.envs.ids import find_spec_of
from covey.envs.instance import Instance
from covey.envs.old_gym import modernize
from covey.errors import InputError, missing_extra
from covey.utils.arguments import require_whole
from covey.utils.user_code import (
    bracketed_name,
    describe_failure,
    import_source,
    is_bracketed,
    lasting_name,
    no_such_member,
    split_reference,
    unfindable,
)

Factory: TypeAlias = Callable[..., Any]
EnvLike: TypeAlias = str | Factory | gym.Env[Any, Any] | VectorEnv[Any, Any, Any]

WIDTH = "num_envs"
"""The argument by which a vector's factory is told how many environments to build."""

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

    @property
    def is_instance(self) -> bool:
        return isinstance(self.maker, Instance)

    @property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        try:
            constructor = self._constructor()
        except Exception as error:  # an id's constructor is only now imported
            raise self._explain(error) from error
        with suppress(ValueError):  # one in a compiled extension may not say
            return inspect.signature(constructor).parameters
        return {}

    def make(self, index: int = 0, width: int | None = None) -> Any:
        """Build it: a single environment, or a vector of that width if it takes one and has none.

        A constructor that takes `env_index` gets `index`, for ports and files.
        """
        constructor, parameters = self._constructor(), self.parameters
        args = copy.deepcopy(dict(self.args))  # a constructor may change a list that it is given
        if isinstance(args.get("frameskip"), list):  # ale-py wants a tuple, which TOML lacks
            args["frameskip"] = tuple(args["frameskip"])
        if "env_index" in parameters:
            args["env_index"] = index
        if width and WIDTH in parameters:
            args.setdefault(WIDTH, width)
        if self._is_registered_vector:
            assert isinstance(self.maker, EnvSpec)
            return gym.make_vec(self.maker, vectorization_mode="vector_entry_point", **args)

        @wraps(constructor, assigned=("metadata",), updated=())
        def construct(**arguments: Any) -> Any:
            return modernize(constructor(**arguments))

        if not isinstance(self.maker, EnvSpec):
            return constructor() if self.is_instance else construct(**args)
        # The adapter goes beneath Gymnasium's wrappers, which take five values only.
        spec = self.maker if self.is_gymnasiums else replace(self.maker, entry_point=construct)
        return gym.make(spec, **args)

    def with_args(self, args: Mapping[str, Any]) -> "EnvSource":
        """Those laid over its own."""
        if args and isinstance(self.maker, Instance):
            _factory(self.maker.env, args)  # which refuses
        return replace(self, args={**self.args, **args})

    def make_checked(self, index: int = 0, width: int | None = None) -> Any:
        """Build it for the first time, when a failure means that the user's input is wrong."""
        try:
            with warnings.catch_warnings(action="ignore"):  # a refusal is one message
                env = self.make(index, width)
        except InputError:
            raise
        except Exception as error:
            raise self._explain(error) from error
        if isinstance(env, Game):
            return env
        prefix = "single_" * isinstance(env, VectorEnv)
        names = f"{prefix}observation_space", f"{prefix}action_space"
        if not all(isinstance(getattr(env, name, None), gym.Space) for name in names):
            raise InputError(
                f"{self.name} gave a {type(env).__name__}, which lacks a Gymnasium "
                f"{' or '.join(names)}.",
                f"Return a gymnasium.{'vector.Vector' * bool(prefix)}Env that sets both.",
            )
        if prefix and not (isinstance(getattr(env, WIDTH, None), Integral) and env.num_envs > 0):
            raise InputError(f"{self.name} gave a vector with no {WIDTH}.", "Set it to 1 or more.")
        return env

    @property
    def _is_registered_vector(self) -> bool:
        """An id means its single environment, unless it has none or is given a width."""
        spec = self.maker
        if not (isinstance(spec, EnvSpec) and spec.vector_entry_point):
            return False
        is_atari = "ale_py" in str(spec.entry_point)  # whose vector has other observations
        return spec.entry_point is None or (WIDTH in self.args and not is_atari)

    def _constructor(self) -> Any:
        maker: Any = self.maker
        if isinstance(maker, EnvSpec):
            maker = maker.vector_entry_point if self._is_registered_vector else maker.entry_point
        return load_env_creator(maker) if isinstance(maker, str) else maker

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
    """Resolve an id, `module:id`, `file.py:Name`, `package.module:Name`, a class, a factory or an
    instance.
    """
    if isinstance(env, EnvSource):
        return env
    require_whole(args, "Give it again: --env-arg NAME=VALUE, or env_args={...} in Python.")
    if isinstance(env, str):
        return _find_named(env, args)
    return EnvSource(bracketed_name(env), _factory(env, args), args)


def names_user_code(name: str) -> bool:
    return ":" in name


def _find_named(name: str, args: Mapping[str, Any]) -> EnvSource:
    if is_bracketed(name):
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
        return _Imported(name, _factory(getattr(module, member), args), args)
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


def _factory(candidate: Any, args: Mapping[str, Any]) -> Factory:
    if callable(candidate) and not isinstance(candidate, gym.Env | VectorEnv):
        return candidate  # type: ignore[no-any-return]
    instance, kind = Instance(candidate), type(candidate).__name__
    if not isinstance(instance.env, gym.Env | VectorEnv | Game):
        raise InputError(
            f"An instance of {kind} is no environment.",
            "Give a gymnasium.Env, or something that builds one, such as: lambda: MyEnv(...)",
        )
    if args:
        raise InputError(
            f"This {kind} is built already, so it can take no {', '.join(args)}.",
            "Leave the arguments out, or give its class.",
        )
    return instance
