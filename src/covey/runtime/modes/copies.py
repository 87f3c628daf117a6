"""A method's arrays, for a process that shares no memory with it. NumPy's pickle far quicker."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import torch
from numpy.typing import NDArray
from torch import Tensor

from covey.methods.base import Method
from covey.optim import Optimizer
from covey.runtime.sync import GatheringSync

Copies: TypeAlias = dict[str, NDArray[Any]]


def copy_out(tensors: Mapping[str, Tensor]) -> Copies:
    return {name: tensor.numpy().copy() for name, tensor in tensors.items()}


def copy_in(tensors: Mapping[str, Tensor], copies: Copies) -> None:
    for name, array in copies.items():
        tensors[name].copy_(torch.from_numpy(array))


def optimizers_of(method: Method) -> list[Optimizer]:
    """In the order of their making, which is the same in every process."""
    assert isinstance(method.sync, GatheringSync)
    return method.sync.optimizers


def without_statistics(method: Method) -> dict[str, Tensor]:
    """The common state, less what only a process that applies gradients needs."""
    statistics = {value for one in optimizers_of(method) for value in one.statistics.values()}
    return {
        name: tensor for name, tensor in method.state().common.items() if tensor not in statistics
    }
