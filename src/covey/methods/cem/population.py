"""Acting with other weights in each environment."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from covey.nets.policy import Policy
from covey.ops.flat import views_like
from covey.spaces import MASK, Observations


class Population:
    """`parameters` are the policy's, in the order of a flat row of weights.

    It cannot be recurrent, since PyTorch has no rule for batching the weights of an LSTM.
    """

    def __init__(self, policy: Policy, parameters: Sequence[nn.Parameter]) -> None:
        self._policy, self._member = policy, _Member(policy)
        self._parameters = parameters
        names = {weight: name for name, weight in self._member.named_parameters()}
        self._places = {names[weight]: i for i, weight in enumerate(parameters) if weight in names}
        self._weights: dict[str, Tensor] = {}

    def take(self, weights: Tensor) -> None:
        """A row for each environment."""
        views = views_like(self._parameters, weights)
        self._weights = {name: views[place] for name, place in self._places.items()}

    @torch.no_grad()
    def act(self, observations: Observations) -> Tensor:
        """Each member's likeliest action."""
        rows = {name: torch.from_numpy(field[None]) for name, field in observations.items()}
        inputs = [field.unsqueeze(1) for field in self._policy.scale_rows(rows)]
        masks = [rows[MASK][0]] if MASK in rows else []

        def act_alone(weights: dict[str, Tensor], *arguments: object) -> Any:
            return torch.func.functional_call(self._member, weights, arguments, tie_weights=False)

        actions: Tensor = torch.vmap(act_alone)(self._weights, inputs, *masks)
        return actions


class _Member(nn.Module):
    """A policy's choice in one environment, from inputs that are already scaled."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.encoder, self.actor = policy.encoder, policy.actor

    def forward(self, inputs: Sequence[Tensor], mask: Tensor | None = None) -> Any:
        return self.actor(self.encoder(inputs)[0], mask).mode()
