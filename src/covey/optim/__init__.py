"""Optimisers over flat buffers, which workers can share without locks."""

from covey.optim.group import OptimizerGroup
from covey.optim.optimizer import Optimizer
from covey.optim.settings import OptimizerSettings
from covey.optim.sync import Sync

__all__ = ["Optimizer", "OptimizerGroup", "OptimizerSettings", "Sync"]
