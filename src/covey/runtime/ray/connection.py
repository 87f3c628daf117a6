"""The supervisor's hold on a cluster: it launches processes there as it would here."""

import itertools
import pickle
import queue
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from covey.errors import RunFailed
from covey.runtime.process.channel import Bulletin
from covey.runtime.process.launch import ChildProcess, Ended, Event, Task
from covey.runtime.process.packing import pack
from covey.runtime.ray import gateway
from covey.runtime.ray.host import WorkerPayload

_GATEWAY_SECONDS = 120.0
_CLOSING_SECONDS = 10.0


class Connection:
    def __init__(self, plan: gateway.Plan, import_paths: list[Path] | None) -> None:
        self._import_paths, self._numbers = import_paths, itertools.count()
        self._processes: dict[int, _RemoteProcess] = {}
        self._is_lost = False
        self.greetings: queue.SimpleQueue[gateway.Connected | gateway.Refused] = queue.SimpleQueue()
        self._gateway = ChildProcess(partial(gateway.serve, plan), self._hear, _GATEWAY_SECONDS)

    def launch(
        self, task: Task, deliver: Callable[[Event], None], timeout: float, node: str | None = None
    ) -> "_RemoteProcess":
        number = next(self._numbers)
        process = self._processes[number] = _RemoteProcess(number, self._gateway.tell, deliver)
        if self._is_lost:  # looked at only now, so that a loss cannot slip in between
            raise RunFailed("The connection to the Ray cluster was lost, so the run stops.")
        payload = WorkerPayload(pack(task), timeout, self._import_paths, Path.cwd())
        self._gateway.tell(("start", number, payload, node))
        return process

    def close(self, patiently: bool) -> None:
        self._gateway.tell(None)
        self._gateway.wait(_CLOSING_SECONDS * patiently)
        self._gateway.close()

    def _hear(self, event: Event) -> None:
        if isinstance(event, Ended):
            self._is_lost = True
            self.greetings.put(gateway.Refused(f"Its driver {event.problem}"))
            event = [
                (remote, Ended("was lost with the cluster.")) for remote in list(self._processes)
            ]
        for number, news in event if isinstance(event, list) else ():
            if number is None:
                self.greetings.put(news)
            elif process := self._processes.get(number):
                process.hear(news)
                if isinstance(news, Ended):
                    del self._processes[number]


class _RemoteProcess:
    def __init__(
        self, number: int, order: Callable[[Any], None], deliver: Callable[[Event], None]
    ) -> None:
        self._number, self._order, self._deliver = number, order, deliver
        self._problem: str | None = None
        self._has_ended = threading.Event()

    def hear(self, event: Event) -> None:
        if isinstance(event, list):
            event = pickle.loads(event[0])
        elif isinstance(event, Ended):
            event = Ended(event.problem and (self._problem or event.problem))
            self._has_ended.set()
        self._deliver(event)

    def tell(self, content: object) -> None:
        data = content if isinstance(content, Bulletin) else pickle.dumps(content)
        self._order(("tell", self._number, data))

    def end(self, problem: str) -> None:
        self._problem = self._problem or problem
        self._order(("end", self._number))

    def wait(self, seconds: float) -> None:
        self._has_ended.wait(max(0, seconds))

    def close(self) -> None:
        self.end("was closed.")
