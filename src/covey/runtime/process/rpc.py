"""Requests and replies: how workers that share no memory with the supervisor reach it.

A worker waits for each reply before it asks again, and nothing is ever sent twice. So a request is
served once, or, if its worker dies first, not at all.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from covey.runtime.process.channel import Channel
from covey.runtime.process.counters import Abandoned, Counters


class Request(NamedTuple):
    """A call of one of the service's methods, which also gets the worker's number."""

    name: str
    arguments: tuple[Any, ...]
    wants_reply: bool


class Deferred(NamedTuple):
    """What a service returns to keep a worker waiting."""

    is_ready: Callable[[], object]
    reply: Callable[[], Any] = lambda: None


class RpcServer:
    """The supervisor's side. Every reply also carries what the counters says."""

    def __init__(self, service: object, counters: Counters) -> None:
        self._service, self._counters = service, counters
        self._waiting: dict[int, tuple[Deferred, Callable[[Any], None]]] = {}
        self._last_told: dict[int, dict[str, int]] = {}

    @property
    def is_awaited(self) -> bool:
        return bool(self._waiting)

    def serve(self, worker: int, request: Request, tell: Callable[[Any], None]) -> None:
        if request.name == "watch":
            reply = Deferred(lambda: self._counters.flags() != self._last_told.get(worker))
        else:
            reply = getattr(self._service, request.name)(worker, *request.arguments)
        if request.wants_reply:
            later = reply if isinstance(reply, Deferred) else Deferred(lambda: True, lambda: reply)
            self._waiting[worker] = later, tell

    def answer(self) -> None:
        """Reply to those who need wait no longer."""
        flags = self._counters.flags()
        for worker, (later, tell) in list(self._waiting.items()):
            if flags["abandon"] or later.is_ready():
                del self._waiting[worker]
                self._last_told[worker] = flags
                tell((flags, None if flags["abandon"] else later.reply()))

    def forget(self, worker: int) -> None:
        self._waiting.pop(worker, None)


class RpcClient(Counters):
    """A worker's side: a copy of the counters's flags, which each reply brings up to date."""

    def __init__(self, channel: Channel, **sizes: int) -> None:
        super().__init__(**sizes)
        self._channel = channel

    def ask(self, name: str, *arguments: Any) -> Any:
        self._channel.send([Request(name, arguments, wants_reply=True)])
        flags, reply = self._channel.receive()
        for flag in self.flags():
            self[flag][0] = flags[flag]
        if flags["abandon"]:
            raise Abandoned
        return reply

    def post(self, name: str, *arguments: Any) -> None:
        self._channel.send([Request(name, arguments, wants_reply=False)])

    def wait_until(self, condition: Callable[[], object], eagerly: bool = False) -> None:
        while not condition():
            self.ask("watch")
