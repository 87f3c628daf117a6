"""The methods that users can name."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from covey.errors import InputError, unknown
from covey.methods.base import Method, MethodSettings, MethodSpec
from covey.methods.teams import Teams
from covey.optim import Sync
from covey.utils.settings import build
from covey.utils.user_code import Plugin, find_plugin, is_bracketed

METHODS = {
    "a3c": "a3c:A3C",
    "a3c-lstm": "a3c:A3CLSTM",
    "a3c-repeat": "planning.method:A3CRepeat",
    "a3c-sequence": "planning.method:A3CSequence",
    "a2c": "a3c:A2C",
    "ppo": "ppo:PPO",
    "impala": "impala:Impala",
    "q": "asynchronous_q:OneStepQ",
    "sarsa": "asynchronous_q:Sarsa",
    "nstep-q": "asynchronous_q:NStepQ",
    "dueling": "asynchronous_q:DuelingQ",
    "dqn": "dqn:DQN",
    "dqn-per": "dqn:PrioritizedDQN",
    "pgq": "pgq:PGQ",
    "nec": "nec.method:NEC",
    "dqn-cts": "counting:CountingDQN",
    "a3c-cts": "counting:CountingA3C",
    "a3c-lstm-cts": "counting:CountingA3CLSTM",
    "trpo": "trpo:TRPO",
    "qprop": "qprop:QProp",
    "sac": "sac.method:SAC",
    "cem": "cem.method:CEM",
    "unreal": "unreal.method:Unreal",
    "feudal": "feudal.method:Feudal",
}
"""Each name's module in this package, and its class there. A run imports only its own."""


@dataclass(frozen=True)
class MethodEntry:
    name: str
    found: type[Method] | Plugin

    @property
    def method_class(self) -> type[Method]:
        return self.found.target if isinstance(self.found, Plugin) else self.found

    @property
    def summary(self) -> str:
        return (self.method_class.__doc__ or "").partition("\n")[0].removesuffix(".")

    @property
    def sync_modes(self) -> tuple[str, ...]:
        return self.method_class.sync_modes

    @property
    def has_one_worker(self) -> bool:
        return self.sync_modes == ("local",)

    @property
    def takes_single_steps(self) -> bool:
        """Whether, without an LSTM, it can learn from steps that come out of their episodes."""
        kind = self.method_class
        return kind.policy_class.kind in ("", "q", "squashed") and not kind.needs_whole_episodes

    @property
    def family(self) -> list[str]:
        """The methods whose tables in a preset apply, the most particular last."""
        return [*self.method_class.defaults_from, self.name] if self.name in METHODS else []

    @property
    def fixed(self) -> dict[str, Any]:
        tables = (getattr(base, "fixed_settings", {}) for base in self.method_class.__mro__[::-1])
        return {name: value for table in tables for name, value in table.items()}

    @property
    def policy_owner(self) -> type[Method] | Plugin:
        """A user's method is needed to load its agent only if it changes the network."""
        for base in self.method_class.__mro__:
            if base.__module__.startswith(f"{__package__}."):
                return base
            if vars(base).keys() & {"Head", "build_policy", "policy_class"}:
                break
        return self.found

    def build(self, spec: MethodSpec, values: Mapping[str, Any], sync: Sync) -> Method:
        """Settings arrive as plain values, since a user's class of them may not pickle."""
        settings = build(self.method_class.Settings, values)
        members = [self.method_class(own, settings, sync) for own in (spec, *spec.other_teams)]
        return Teams(members) if spec.other_teams else members[0]


def find_method(method: Any) -> MethodEntry:
    """A built-in name, or a user's subclass of `Method`: itself, or as `file.py:Name`."""
    if isinstance(method, str) and not (":" in method or is_bracketed(method)):
        if method not in METHODS:
            cure = f"Choose from {', '.join(METHODS)}, or name your own as file.py:Name."
            raise unknown("method", method, METHODS, cure)
        module, _, name = METHODS[method].partition(":")
        return MethodEntry(method, getattr(import_module(f"{__package__}.{module}"), name))
    plugin = find_plugin("method", method)
    target = plugin.target
    is_method = isinstance(target, type) and issubclass(target, Method)
    if not is_method or target.learn is Method.learn:
        raise InputError(
            f"The method {plugin.name} must be a subclass of covey.Method that defines "
            "learn(rollout, step)."
        )
    if not issubclass(target.Settings, MethodSettings):
        raise InputError(f"{plugin.name}'s Settings must be a subclass of covey.Method.Settings.")
    return MethodEntry(plugin.name, plugin)


def built_in_methods() -> list[MethodEntry]:
    return [find_method(name) for name in METHODS]


def owner_of_kind(kind: str, trained_by: str) -> type[Method]:
    """The built-in method that builds the policy of a model file. No user's code is imported."""
    if not kind and trained_by not in METHODS:
        return Method
    for name in sorted(METHODS, key=trained_by.__ne__):
        if (owner := find_method(name).method_class).policy_class.kind == kind:
            return owner
    raise ValueError("its policy is of no known kind")
