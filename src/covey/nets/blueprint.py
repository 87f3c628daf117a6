"""All that decides a policy's shape. Workers and model files both build policies from one."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from covey.nets.planning import Planning, PlanningPolicy
from covey.nets.policy import Policy
from covey.nets.settings import NetworkSettings
from covey.nets.variants import Variant
from covey.spaces import Spaces
from covey.user_code import Plugin


@dataclass(frozen=True)
class Blueprint:
    spaces: Spaces
    network: NetworkSettings
    planning: Planning | None = None
    encoder: Plugin | None = None
    head_owner: Plugin | None = None
    """A user's method that brings an action head of its own, as its `Head`."""
    variant: Variant | None = None

    @property
    def plug_ins(self) -> dict[str, Plugin]:
        return {each.kind: each for each in (self.encoder, self.head_owner) if each}

    def outline(self) -> dict[str, Tensor] | None:
        """The policy's tensors, with sizes but no memory. A user's parts must really be built."""
        if self.plug_ins:
            return None
        with torch.device("meta"):
            return self.build().state_dict()

    def build(self) -> Policy:
        if self.variant:
            return self.variant.build(self.spaces, self.network, self.encoder)
        if self.planning:
            return PlanningPolicy(self.spaces, self.network, self.planning, self.encoder)
        head = self._build_head if self.head_owner else None
        return Policy(self.spaces, self.network, self.encoder, head)

    def _build_head(self, features_dim: int) -> nn.Module:
        assert self.head_owner is not None
        head: nn.Module = self.head_owner.target.Head(features_dim, self.spaces.action)
        return head
