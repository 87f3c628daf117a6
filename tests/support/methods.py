"""Building a method and its rollouts the way a worker does."""

from covey.runs.resolve import resolve
from covey.runtime.collector import Collector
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
}
"""Linear heads on the raw observation, so that an update can be worked by hand."""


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
            return {key: cut(name, each) for key, each in value.items()}
        if name == "final_observations":
            return value[is_its]
        return value[[env]] if name in ("last_observations", "initial_state") else value[:, [env]]

    return type(rollout)(**{name: cut(name, value) for name, value in vars(rollout).items()})
