"""Deep reinforcement learning with parallel actor-learners, on the CPU cores you already have."""

from importlib import import_module
from typing import TYPE_CHECKING

from covey.errors import InputError, RunFailed, Stop
from covey.version import __version__

if TYPE_CHECKING:
    from covey import ops
    from covey.data.rollout import Rollout
    from covey.data.state import State
    from covey.inference.agent import Agent, load
    from covey.inference.evaluation import Evaluation, evaluate
    from covey.methods.base import Method
    from covey.trainer.resuming import resume
    from covey.trainer.runner import Run
    from covey.trainer.several_seeds import train_seeds
    from covey.trainer.training import train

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
    "Agent": "covey.inference.agent",
    "load": "covey.inference.agent",
    "Evaluation": "covey.inference.evaluation",
    "evaluate": "covey.inference.evaluation",
    "Run": "covey.trainer.runner",
    "resume": "covey.trainer.resuming",
    "train": "covey.trainer.training",
    "train_seeds": "covey.trainer.several_seeds",
    "Method": "covey.methods.base",
    "Rollout": "covey.data.rollout",
    "State": "covey.data.state",
}


def __getattr__(name: str) -> object:
    if name == "ops":
        return import_module("covey.ops")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    return getattr(import_module(_HOME_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
