"""All that decides a policy's shape. Workers and model files both build policies from one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from covey.nets.settings import NetworkSettings
from covey.spaces import Spaces
from covey.utils.user_code import Plugin

if TYPE_CHECKING:
    from covey.nets.policy import Policy


@dataclass(frozen=True)
class PolicySpec:
    spaces: Spaces
    network: NetworkSettings
    owner: type | Plugin
    """The method whose `build_policy` builds it. A user's, if that has a network of its own."""
    options: Any
    """The `Options` of that method's `policy_class`."""
    encoder: Plugin | None = None

    @property
    def plug_ins(self) -> dict[str, Plugin]:
        return {part.kind: part for part in (self.encoder, self.owner) if isinstance(part, Plugin)}

    def outline(self) -> dict[str, Tensor] | None:
        """The policy's tensors, with sizes but no memory. A user's parts must really be built."""
        if self.plug_ins:
            return None
        with torch.device("meta"):
            return self.build().state_dict()

    def build(self) -> "Policy":
        owner: Any = self.owner.target if isinstance(self.owner, Plugin) else self.owner
        policy: Policy = owner.build_policy(self)
        return policy
