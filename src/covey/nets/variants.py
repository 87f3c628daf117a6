"""The policies other than the usual actor and critic, by the names that a model file gives them.

A method asks for one by having its settings among its own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from covey.nets.episodic import EpisodicSettings
from covey.nets.feudal import FeudalPolicy, HierarchySettings
from covey.nets.policy import Policy
from covey.nets.q_heads import QHeadSettings
from covey.nets.q_policy import QPolicy
from covey.nets.recalling import RecallingPolicy, RecallSettings
from covey.nets.settings import NetworkSettings
from covey.nets.squashed import SquashedPolicy, SquashedSettings
from covey.settings import build, flatten
from covey.spaces import Spaces
from covey.user_code import Plugin

_POLICIES: dict[str, tuple[type, Callable[..., Policy]]] = {
    "q": (QHeadSettings, QPolicy),
    "episodic": (EpisodicSettings, QPolicy),
    "squashed": (SquashedSettings, SquashedPolicy),
    "recalling": (RecallSettings, RecallingPolicy),
    "feudal": (HierarchySettings, FeudalPolicy),
}


class Variant(NamedTuple):
    kind: str
    settings: Any

    @classmethod
    def asked_by(cls, method_settings: Any) -> "Variant | None":
        for kind, (group, _) in _POLICIES.items():
            if isinstance(method_settings, group):
                return cls(kind, build(group, flatten(method_settings)))
        return None

    @classmethod
    def described_by(cls, description: dict[str, Any]) -> "Variant":
        return cls(description["kind"], build(_POLICIES[description["kind"]][0], description))

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **flatten(self.settings)}

    def build(self, spaces: Spaces, network: NetworkSettings, encoder: Plugin | None) -> Policy:
        return _POLICIES[self.kind][1](spaces, network, self.settings, encoder)
