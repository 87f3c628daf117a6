"""Counters in shared memory, through which processes keep in touch without locks."""

import threading
import time
from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from covey.runtime.job import Message, Report, Send
from covey.utils.heartbeat import heartbeat

_EAGER_SECONDS = 0.002  # a longer wait sleeps, and leaves the core to whoever is awaited
_NAP_SECONDS = 0.0005
_REPORT_SECONDS = 0.05  # each message wakes the supervisor, which takes a core from a worker


class Abandoned(Exception):
    """Another process failed, so what this one waits for will never come."""


class Counters:
    """Named arrays of integers. Each entry has one writer, so none is ever lost.

    The supervisor writes `stop` (finish the current work and end), `abandon` (end now) and
    `snapshots` (how many it has asked for).
    """

    def __init__(self, **sizes: int) -> None:
        self.tensors: dict[str, Tensor] = {
            f"counters.{name}": torch.zeros(size, dtype=torch.int64, device="cpu")
            for name, size in (sizes | {"stop": 1, "abandon": 1, "snapshots": 1}).items()
        }
        self._snapshots_sent = 0

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.tensors[f"counters.{name}"].numpy()

    def flags(self) -> dict[str, int]:
        """The arrays of one entry."""
        single = {name: tensor for name, tensor in self.tensors.items() if len(tensor) == 1}
        return {name.removeprefix("counters."): int(tensor) for name, tensor in single.items()}

    def request_stop(self, failed: bool) -> None:
        self["stop"][0] = 1
        self["abandon"][0] |= failed

    def ask_for_snapshots(self) -> None:
        self["snapshots"][0] += 1

    def answer(self, send_snapshot: Callable[[], None]) -> None:
        """Send this process's snapshot, if one has been asked for since the last."""
        if (asked := int(self["snapshots"][0])) != self._snapshots_sent:
            self._snapshots_sent = asked
            send_snapshot()

    def wait_until(self, condition: Callable[[], object], eagerly: bool = False) -> None:
        """Afterwards, whatever was written before `condition` came true can be read."""
        abandon, patience = self["abandon"], time.monotonic() + _EAGER_SECONDS * eagerly
        while not condition():
            if abandon[0]:
                raise Abandoned
            heartbeat.beat(starting=True)  # the one that is hung is the one awaited
            time.sleep(0 if time.monotonic() < patience else _NAP_SECONDS)
        fence()


def fence() -> None:
    """Keep memory accesses on their side of this call, as ARM would not.

    Releasing a lock and then taking one does that. This one is private, and never contended.
    """
    lock = threading.Lock()
    for _ in range(2):
        lock.acquire()
        lock.release()


class Outbox:
    """Sends reports to the supervisor in batches."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._unsent: list[Message] = []
        self._send_at = 0.0

    def add(self, report: Report) -> None:
        self._unsent.append(report)
        if time.monotonic() >= self._send_at:
            self.close()
            self._send_at = time.monotonic() + _REPORT_SECONDS

    def close(self) -> None:
        self._send(self._unsent)
        self._unsent = []
