"""Deep reinforcement learning with parallel actor-learners, on the CPU cores you already have."""

from importlib import import_module
from typing import TYPE_CHECKING

from covey.errors import InputError, RunFailed, Stop
from covey.version import __version__

if TYPE_CHECKING:
    from covey import ops
    from covey.agent import Agent, load
    from covey.evaluation import Evaluation, evaluate
    from covey.methods.interfaces import State
    from covey.methods.method import Method
    from covey.methods.rollout import Rollout
    from covey.resuming import resume
    from covey.running import Run
    from covey.seeds import train_seeds
    from covey.training import train

__all__ = [
    "Agent",
    "Evaluation",
    "InputError",
    "Method",
    "Rollout",
    "Run",
    "RunFailed",
    "State",
    "Stop",
    "__version__",
    "evaluate",
    "load",
    "ops",
    "resume",
    "train",
    "train_seeds",
]

# These pull in PyTorch, which takes seconds that `covey --help` should not wait for.
_HOME_OF = {
    "Agent": "covey.agent",
    "load": "covey.agent",
    "Evaluation": "covey.evaluation",
    "evaluate": "covey.evaluation",
    "Run": "covey.running",
    "resume": "covey.resuming",
    "train": "covey.training",
    "train_seeds": "covey.seeds",
    "Method": "covey.methods.method",
    "Rollout": "covey.methods.rollout",
    "State": "covey.methods.interfaces",
}


def __getattr__(name: str) -> object:
    if name == "ops":
        return import_module("covey.ops")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    return getattr(import_module(_HOME_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
