"""The methods that users can name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from covey.errors import InputError, unknown
from covey.methods.a3c import A3C
from covey.methods.asynchronous_q import NStepQ, OneStepQ, Sarsa
from covey.methods.cem import CEM
from covey.methods.dqn import DQN
from covey.methods.feudal import Feudal
from covey.methods.impala import Impala
from covey.methods.interfaces import Sync
from covey.methods.method import Method, MethodSettings, Parts
from covey.methods.nec import NEC
from covey.methods.pgq import PGQ
from covey.methods.planning import A3CRepeat, A3CSequence
from covey.methods.ppo import PPO
from covey.methods.qprop import QProp
from covey.methods.sac import SAC
from covey.methods.trpo import TRPO
from covey.methods.unreal import Unreal, notes_on_pixel_control
from covey.nets.planning import Planning
from covey.settings import build
from covey.spaces import Spaces
from covey.user_code import Plugin, find_plugin

_OWN_ENVS = ("hogwild", "lockstep", "server", "local")
_IN_STEP = ("lockstep", "local")


@dataclass(frozen=True)
class MethodEntry:
    name: str
    summary: str
    kind: type[Method] | Plugin
    modes: tuple[str, ...]
    """The sync modes that suit it. Several workers use the first unless told."""
    variant_of: str = ""
    """Presets' tables for that method lie beneath this one's."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """Settings that its name promises."""
    planning: Callable[[Any], Planning | None] = lambda _: None
    same_starts: Callable[[Any], bool] = lambda _: False
    """Whether, given its settings, every environment should have the same seeds."""
    notes: Callable[[Spaces], list[str]] = lambda _: []
    """What the user should know of how it will treat these spaces."""

    @property
    def method_class(self) -> type[Method]:
        return self.kind.target if isinstance(self.kind, Plugin) else self.kind

    @property
    def has_one_worker(self) -> bool:
        return self.modes == ("local",)

    @property
    def family(self) -> list[str]:
        """The methods whose tables in a preset apply, the most particular last."""
        broader = METHODS[self.variant_of].family if self.variant_of else []
        return [*broader, self.name] if self.name in METHODS else []

    @property
    def head_owner(self) -> Plugin | None:
        has_head = hasattr(self.method_class, "Head")
        return self.kind if has_head and isinstance(self.kind, Plugin) else None

    def build(self, parts: Parts, values: Mapping[str, Any], sync: Sync) -> Method:
        """Settings arrive as plain values, since a user's class of them may not pickle."""
        return self.method_class(parts, build(self.method_class.Settings, values), sync)


METHODS = {
    entry.name: entry
    for entry in (
        MethodEntry(
            "a3c", "Asynchronous advantage actor-critic (Mnih et al. 2016)", A3C, _OWN_ENVS
        ),
        MethodEntry(
            "a3c-lstm",
            "a3c with an LSTM, for tasks that need memory",
            A3C,
            _OWN_ENVS,
            variant_of="a3c",
            fixed={"recurrent": True},
        ),
        MethodEntry(
            "a3c-repeat",
            "a3c that learns how long to repeat each action (Sharma et al. 2017)",
            A3CRepeat,
            _OWN_ENVS,
            variant_of="a3c",
            planning=lambda settings: Planning("repeat", settings.max_repeat),
        ),
        MethodEntry(
            "a3c-sequence",
            "a3c with a decoder that plans several actions (experimental)",
            A3CSequence,
            _OWN_ENVS,
            variant_of="a3c",
            planning=lambda settings: Planning("sequence", settings.max_sequence),
        ),
        MethodEntry(
            "a2c",
            "Synchronous advantage actor-critic (Mnih et al. 2016; Wu et al. 2017)",
            A3C,
            ("lockstep", "hogwild", "server", "local"),
            variant_of="a3c",
        ),
        MethodEntry(
            "ppo",
            "Proximal policy optimisation (Schulman et al. 2017)",
            PPO,
            ("lockstep", "hogwild", "central", "server", "local"),
        ),
        MethodEntry(
            "impala",
            "Actors and one learner, with V-trace (Espeholt et al. 2018)",
            Impala,
            ("central", "hogwild", "lockstep", "server", "local"),
        ),
        MethodEntry(
            "q", "Asynchronous one-step Q-learning (Mnih et al. 2016)", OneStepQ, _OWN_ENVS
        ),
        MethodEntry(
            "sarsa",
            "Asynchronous one-step Sarsa (Mnih et al. 2016)",
            Sarsa,
            _OWN_ENVS,
            variant_of="q",
        ),
        MethodEntry(
            "nstep-q",
            "Asynchronous n-step Q-learning (Mnih et al. 2016)",
            NStepQ,
            _OWN_ENVS,
            variant_of="q",
        ),
        MethodEntry(
            "dueling",
            "nstep-q with a dueling head (Wang et al. 2016)",
            NStepQ,
            _OWN_ENVS,
            variant_of="nstep-q",
            fixed={"dueling": True},
        ),
        MethodEntry("dqn", "Deep Q-network, double and n-step (Mnih et al. 2015)", DQN, _OWN_ENVS),
        MethodEntry(
            "dqn-per",
            "dqn with prioritised replay (Schaul et al. 2016)",
            DQN,
            _OWN_ENVS,
            variant_of="dqn",
            fixed={"prioritized": True},
        ),
        MethodEntry(
            "pgq",
            "a3c with Q-learning from replay (O'Donoghue et al. 2017)",
            PGQ,
            _OWN_ENVS,
            variant_of="a3c",
        ),
        MethodEntry("nec", "Neural episodic control (Pritzel et al. 2017)", NEC, ("local",)),
        MethodEntry(
            "dqn-cts",
            "dqn with a pseudo-count bonus and Monte Carlo targets (Bellemare et al. 2016)",
            DQN,
            _OWN_ENVS,
            variant_of="dqn",
            fixed={"bonus": "cts"},
        ),
        MethodEntry(
            "a3c-cts",
            "a3c with a pseudo-count bonus: A3C+ (Bellemare et al. 2016)",
            A3C,
            _OWN_ENVS,
            variant_of="a3c",
            fixed={"bonus": "cts"},
        ),
        MethodEntry(
            "a3c-lstm-cts",
            "a3c-lstm with a pseudo-count bonus",
            A3C,
            _OWN_ENVS,
            variant_of="a3c-lstm",
            fixed={"recurrent": True, "bonus": "cts"},
        ),
        MethodEntry(
            "trpo",
            "Trust region policy optimisation (Schulman et al. 2015)",
            TRPO,
            _IN_STEP,
            fixed={"separate_critic": True},
        ),
        MethodEntry(
            "qprop",
            "trpo with an off-policy critic as control variate (Gu et al. 2017)",
            QProp,
            _IN_STEP,
            variant_of="trpo",
            fixed={"separate_critic": True},
        ),
        MethodEntry(
            "sac",
            "Soft actor-critic (Haarnoja et al. 2018)",
            SAC,
            _OWN_ENVS,
            fixed={"separate_critic": True},
        ),
        MethodEntry(
            "cem",
            "The cross-entropy method, a search over weights (Szita and Lőrincz 2006)",
            CEM,
            _IN_STEP,
            fixed={"separate_critic": False, "recurrent": False},
            same_starts=lambda settings: settings.same_starts,
        ),
        MethodEntry(
            "unreal",
            "a3c-lstm with auxiliary tasks from replay (Jaderberg et al. 2017)",
            Unreal,
            _OWN_ENVS,
            variant_of="a3c-lstm",
            fixed={"recurrent": True, "separate_critic": False},
            notes=notes_on_pixel_control,
        ),
        MethodEntry(
            "feudal",
            "A manager that sets goals for a worker (Vezhnevets et al. 2017)",
            Feudal,
            _OWN_ENVS,
            variant_of="a3c-lstm",
            fixed={"recurrent": True, "separate_critic": False},
        ),
    )
}


def find_method(method: Any) -> MethodEntry:
    """A built-in name, or a user's subclass of `Method`: itself, or as `file.py:Name`."""
    if isinstance(method, str) and not (":" in method or method.startswith("<")):
        if method not in METHODS:
            cure = f"Choose from {', '.join(METHODS)}, or name your own as file.py:Name."
            raise unknown("method", method, METHODS, cure)
        return METHODS[method]
    plugin = find_plugin("method", method)
    target = plugin.target
    if (
        not (isinstance(target, type) and issubclass(target, Method))
        or target.learn is Method.learn
    ):
        raise InputError(
            f"The method {plugin.name} must be a subclass of covey.Method that defines "
            "learn(rollout, step)."
        )
    if not issubclass(target.Settings, MethodSettings):
        raise InputError(f"{plugin.name}'s Settings must be a subclass of covey.Method.Settings.")
    return MethodEntry(
        plugin.name, "", plugin, ("lockstep", "hogwild", "central", "server", "local")
    )
