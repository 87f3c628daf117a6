"""Building a method and its rollouts the way a worker does."""

from covey.runs.config import resolve
from covey.runtime.collector import Collector
from covey.runtime.sync import AsynchronousSync
from covey.training import make_job


def build_method(env, seed=1, **settings):
    """A method, and a function that collects its next rollout."""
    job = make_job(resolve(env, {}, {"seed": seed, "workers": 1} | settings))
    method = job.build_method(AsynchronousSync())
    collector = Collector(job.build_envs(0), seed, 0)
    return method, lambda: collector.collect(method.actor(0), method.rollout_steps)[0]


def all_arrays(method):
    state = method.state()
    return state.common | state.private
