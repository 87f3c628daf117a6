"""Q⁻: a copy of the network that is refreshed now and then (Mnih et al. 2015)."""

import copy

import torch

from covey.methods.interfaces import State
from covey.nets.q_policy import QPolicy
from covey.optim import Optimizer
from covey.optim.flat import flatten_in_place


class TargetNetwork:
    """One for the whole run. It shares the network's normalisers."""

    def __init__(self, network: QPolicy, optimizer: Optimizer, period: int) -> None:
        self._optimizer, self._period = optimizer, period
        shared = {id(each): each for each in network.buffers()}
        self._network, parameters = copy.deepcopy((network, optimizer.parameters), shared)
        self._network.requires_grad_(False)
        self._working_copy = flatten_in_place(parameters)
        self._weights = optimizer.weights.clone()
        self._refreshed_at = torch.zeros((), dtype=torch.int64)

    def at(self, step: int) -> QPolicy:
        """Whichever worker first passes a multiple of the period refreshes it for all."""
        if step // self._period > int(self._refreshed_at) // self._period:
            self._refreshed_at.fill_(step)
            self._weights.copy_(self._optimizer.weights)
        self._working_copy.copy_(self._weights)
        return self._network

    def state(self) -> State:
        return State({"target.weights": self._weights, "target.step": self._refreshed_at})
