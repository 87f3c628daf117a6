"""The methods that users can name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from covey.errors import unknown
from covey.methods.a3c import A3C, A3CSettings
from covey.methods.interfaces import Method, Sync
from covey.spaces import Spaces


@dataclass(frozen=True)
class MethodEntry:
    build: Callable[[Spaces, Any, Sync], Method]
    settings: type
    summary: str


METHODS = {
    "a3c": MethodEntry(A3C, A3CSettings, "Asynchronous advantage actor-critic (Mnih et al. 2016)"),
}


def find_method(name: str) -> MethodEntry:
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    return METHODS[name]
