"""Building a method and its rollouts the way a worker does."""

from covey.config.catalogue import COMMON_GROUPS
from covey.config.resolve import resolve
from covey.methods.common.replay import ReplaySettings
from covey.methods.common.value_based import ValueSettings
from covey.methods.registry import METHODS
from covey.nets.action_critics import ActionCriticSettings
from covey.runtime.collector import Collector
from covey.runtime.sync import AsynchronousSync
from covey.utils.settings import declared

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
}
"""Linear heads on the raw observation, so that an update can be worked by hand."""


def plain(name):
    """Those of `PLAIN` that a method takes, and its name."""
    entry = METHODS[name]
    groups = (*COMMON_GROUPS, entry.method_class.Settings)
    known = {setting.name for group in groups for setting in declared(group)} - set(entry.fixed)
    return {key: value for key, value in PLAIN.items() if key in known} | {"method": name}


def build_method(env, seed=1, **settings):
    """A method, a3c unless told, and a function that collects its next rollout."""
    job = resolve(env, {}, {"method": "a3c", "seed": seed, "workers": 1} | settings).job()
    method = job.build_method(AsynchronousSync())
    collect = Collector(
        job.build_envs(0, seed), method.actor, method.settings.rollout_steps, seed, 0
    )
    return method, lambda step=0: collect(step).rollout


def all_arrays(method):
    state = method.state()
    return state.common | state.private


def first_gradient(method):
    """The flat gradient of the one Adam step so far."""
    return all_arrays(method)["adam.mean"] / 0.1


def column_of(rollout, env):
    """One environment's share of a rollout."""
    is_its = rollout.ended.nonzero()[:, 1] == env

    def cut(name, value):
        if isinstance(value, dict):
            return {key: cut(name, field) for key, field in value.items()}
        if name == "final_observations":
            return value[is_its]
        return value[[env]] if name in ("last_observations", "initial_state") else value[:, [env]]

    return type(rollout)(**{name: cut(name, value) for name, value in vars(rollout).items()})


def small_settings(name):
    """Settings under which a method does all that it can within a few rollouts."""
    entry = METHODS[name]
    wanted = {"replay_warmup": 0, "replay_size": 400, "batch_size": 8, "replay_ratio": 0.5}
    wanted |= {"n_step": 3, "target_steps": 40, "memory_size": 30, "repeat_warmup": 0}
    wanted |= {"replayed_steps": 3, "horizon": 2, "dilation": 3, "population": 2}
    known = {setting.name for setting in declared(entry.method_class.Settings)}
    settings = {key: value for key, value in wanted.items() if key in known}
    if "bonus" in entry.fixed:
        settings |= {"density_size": 6, "density_levels": 3}
    return {"envs_per_worker": 2, "rollout_steps": 8} | settings


def methods_that_take(*needs):
    """Those that take "vectors" also take a bonus of the user's."""

    def takes(entry):
        settings = entry.method_class.Settings
        has_replay = issubclass(settings, ReplaySettings)
        abilities = {
            "continuous": entry.name != "pgq" and not issubclass(settings, ValueSettings),
            "discrete": not issubclass(settings, ActionCriticSettings),
            "recurrent": entry.fixed.get("recurrent", not has_replay),
            "critic": entry.fixed.get("separate_critic", not issubclass(settings, ValueSettings)),
            "vectors": "bonus" not in entry.fixed,
        }
        return all(abilities[need] for need in needs)

    return [name for name, entry in METHODS.items() if takes(entry)]
