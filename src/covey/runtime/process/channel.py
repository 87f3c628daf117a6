"""A worker process's own end of its channel to the supervisor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Channel:
    send: Callable[[list[Any]], None]
    receive: Callable[[], Any]
    """Waits for the next thing that the supervisor tells this process."""
