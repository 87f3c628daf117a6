"""Q⁻: a copy of a network that lags behind it. There is one for the whole run."""

import copy
from typing import Generic, TypeVar

import torch
from torch import nn

from covey.data.state import Component, State
from covey.ops import merges
from covey.ops.flat import flatten_in_place
from covey.optim import Optimizer

Network = TypeVar("Network", bound=nn.Module)


class TargetNetwork(Component, Generic[Network]):
    """It shares the network's normalisers."""

    def __init__(self, network: Network, optimizer: Optimizer) -> None:
        self._optimizer = optimizer
        shared = {id(buffer): buffer for buffer in network.buffers()}
        self._network, parameters = copy.deepcopy((network, optimizer.parameters), shared)
        self._network.requires_grad_(False)
        self._working_copy = flatten_in_place(parameters)
        self._weights = optimizer.weights.clone()

    def polyak_average(self, rate: float) -> None:
        """Go that share of the way to the network's weights."""
        self._weights.lerp_(self._optimizer.weights, rate)

    def latest(self) -> Network:
        self._working_copy.copy_(self._weights)
        return self._network

    def state(self) -> State:
        return State({"target.weights": self._weights})


class PeriodicTargetNetwork(TargetNetwork[Network]):
    """Refreshed now and then (Mnih et al. 2015)."""

    def __init__(self, network: Network, optimizer: Optimizer, period: int) -> None:
        super().__init__(network, optimizer)
        self._period, self._refreshed_at = period, torch.zeros((), dtype=torch.int64)

    def at(self, step: int) -> Network:
        """Whichever worker first passes a multiple of the period refreshes it for all."""
        if step // self._period > int(self._refreshed_at) // self._period:
            self._refreshed_at.fill_(step)
            self._weights.copy_(self._optimizer.weights)
        return self.latest()

    def state(self) -> State:
        return super().state() | State(
            {"target.step": self._refreshed_at}, merges={"target.step": merges.largest}
        )
