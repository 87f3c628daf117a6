"""Building a method and its rollouts the way a worker does."""

from dataclasses import fields
from functools import cache

import numpy as np

from covey.config import presets
from covey.config.catalogue import ignored_settings, settings_of
from covey.config.resolve import resolve
from covey.data.rollout import Rollout
from covey.data.transitions import Transitions
from covey.methods.base import Method
from covey.methods.common.gradient import GradientMethod
from covey.methods.registry import MethodEntry, built_in_methods, find_method
from covey.nets.policy import NoOptions
from covey.nets.spec import PolicySpec
from covey.runtime.sync import AsynchronousSync

PLAIN = {
    "envs_per_worker": 1,
    "rollout_steps": 3,
    "gamma": 0.5,
    "gae_lambda": 1,
    "hidden_sizes": [],
    "separate_critic": False,
    "normalize_observations": False,
    "normalize_returns": False,
    "entropy_weight": 0,
    "value_weight": 1,
    "loss_reduction": "sum",
    "optimizer": "adam",
    "max_grad_norm": 1e9,
    "compile": False,
}
"""Linear heads on the raw observation, so that an update can be worked by hand."""


def plain(name):
    """Those of `PLAIN` that a method takes, and its name."""
    method = find_method(name)
    return taken_by(name, {key: value for key, value in PLAIN.items() if key not in method.fixed})


def taken_by(name, settings):
    """Those of the settings that the method would use, and its name."""
    method = find_method(name)
    known = {key: value for key, value in settings.items() if key in settings_of(method, True)}
    ignored = ignored_settings(method, known | method.fixed)
    return {key: value for key, value in known.items() if key not in ignored} | {"method": name}


def build_method(env, seed=1, **settings):
    """A method, a3c unless told, and a function that collects its next rollout. With no survey."""
    settings = {"method": "a3c", "seed": seed, "workers": 1} | settings
    job = resolve(env, {}, settings, is_pinned=True).job()
    method = job.build_method(AsynchronousSync())
    collect = job.build_collector(method, 0, seed)
    return method, lambda step=0: collect(step).rollout


def build_policy(spaces, network):
    return PolicySpec(spaces, network, Method, NoOptions()).build()


def replace_built_in(monkeypatch, name, subclass):
    """Have runs of that method use the subclass, with its presets."""
    monkeypatch.setattr("covey.config.resolve.find_method", lambda _: MethodEntry(name, subclass))


def all_arrays(method):
    state = method.state()
    return state.common | state.private


def first_gradient(method):
    """The flat gradient of the one Adam step so far."""
    return all_arrays(method)["adam.mean"] / 0.1


def replayed(method, slots):
    """The transitions in those slots of its replay."""
    n_step, gamma = getattr(method.settings, "n_step", 1), method.settings.gamma
    return Transitions(method.replay.buffer, np.array(slots), n_step, gamma)


def column_of(rollout, env):
    """One environment's share of a rollout."""
    is_its = rollout.ended.nonzero()[:, 1] == env

    def cut(name, value):
        if isinstance(value, dict):
            return {key: cut(name, field) for key, field in value.items()}
        if name == "final_observations":
            return value[is_its]
        return value[[env]] if name in ("last_observations", "initial_state") else value[:, [env]]

    return Rollout(**{f.name: cut(f.name, getattr(rollout, f.name)) for f in fields(Rollout)})


def small_settings(name):
    """Settings under which a method does all that it can within a few rollouts."""
    wanted = {"replay_warmup": 0, "replay_size": 400, "batch_size": 8, "replay_ratio": 0.5}
    wanted |= {"n_step": 3, "target_steps": 40, "memory_size": 30, "repeat_warmup": 0}
    wanted |= {"replayed_steps": 3, "horizon": 2, "dilation": 3, "population": 2}
    wanted |= {"density_size": 6, "density_levels": 3, "envs_per_worker": 2, "rollout_steps": 8}
    return {key: value for key, value in taken_by(name, wanted).items() if key != "method"}


@cache
def methods_that_take(*needs):
    """Those that take "vectors" also take a bonus of the user's."""

    published = {table.method for table in presets.read("paper").tables}

    def takes(method):
        kind, has_replay = method.method_class, "replay_size" in settings_of(method, False)
        abilities = {
            "continuous": kind.action_kind != "discrete",
            "discrete": kind.action_kind != "continuous",
            "recurrent": method.fixed.get("recurrent", not has_replay),
            "critic": method.fixed.get("separate_critic", True),
            "vectors": "bonus" not in method.fixed,
            "published": bool(published.intersection(method.family)),
            "gradients": issubclass(kind, GradientMethod),
        }
        return all(abilities[need] for need in needs)

    return [method.name for method in built_in_methods() if takes(method)]
