"""Deep reinforcement learning with parallel actor-learners, on the CPU cores you already have."""

from importlib import import_module
from typing import TYPE_CHECKING

from covey.errors import InputError as InputError
from covey.errors import RunFailed as RunFailed
from covey.errors import Stop as Stop
from covey.version import __version__ as __version__

if TYPE_CHECKING:
    from covey import ops as ops
    from covey.data.rollout import Rollout as Rollout
    from covey.data.state import State as State
    from covey.inference.agent import Agent as Agent
    from covey.inference.evaluation import Evaluation as Evaluation
    from covey.inference.evaluation import evaluate as evaluate
    from covey.inference.loading import load as load
    from covey.methods.base import Method as Method
    from covey.tools.export import export as export
    from covey.tools.report import report as report
    from covey.tools.watch import watch as watch
    from covey.trainer.control import Control as Control
    from covey.trainer.resuming import resume as resume
    from covey.trainer.runner import Run as Run
    from covey.trainer.several_seeds import train_seeds as train_seeds
    from covey.trainer.training import train as train

# These pull in PyTorch, which takes seconds that `covey --help` should not wait for.
_HOME_OF = {
    "Agent": "covey.inference.agent",
    "load": "covey.inference.loading",
    "export": "covey.tools.export",
    "report": "covey.tools.report",
    "watch": "covey.tools.watch",
    "Control": "covey.trainer.control",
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
__all__ = sorted(["InputError", "RunFailed", "Stop", "__version__", "ops", *_HOME_OF])


def __getattr__(name: str) -> object:
    if name == "ops":
        return import_module("covey.ops")
    if name not in _HOME_OF:
        raise AttributeError(f"module 'covey' has no attribute {name!r}")
    return getattr(import_module(_HOME_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
