"""A method and its environments in this process, for what a run does not report."""

from typing import Any

import torch

from covey.config.resolve import resolve
from covey.runtime.collector import Collector
from covey.runtime.sync import AsynchronousSync


def at_work(env: Any, seed: int = 1, **settings: Any) -> tuple[Any, Collector]:
    torch.set_num_threads(1)
    job = resolve(env, {}, {"seed": seed, "workers": 1} | settings).job()
    method = job.build_method(AsynchronousSync())
    return method, job.build_collector(method, 0, seed)
