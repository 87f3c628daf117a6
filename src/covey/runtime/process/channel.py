"""A worker process's own end of its channel to the supervisor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple


class Bulletin(NamedTuple):
    """Told to a process, it replaces the last one, and `receive` never gives it."""

    content: Any


@dataclass(frozen=True)
class Channel:
    send: Callable[[list[Any]], None]
    receive: Callable[[], Any]
    """Waits for the next thing that the supervisor tells this process."""
    latest_bulletin: Callable[[], Bulletin | None]
