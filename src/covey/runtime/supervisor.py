"""Starting worker processes, watching them, and making sure that they end."""

import math
import queue
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TypeAlias

from covey.errors import RunFailed
from covey.runtime.job import Monitor, Report
from covey.runtime.process import ChildProcess, Message, describe_failure
from covey.system import SharedBlock

Send: TypeAlias = Callable[[list[Report]], None]
Task: TypeAlias = Callable[[Send], None]

_POLL_SECONDS = 0.1
_STOP_SECONDS = 15.0  # for workers to finish a rollout and close their environments
_FAILURE_SECONDS = 2.0  # the same, when the user is waiting to hear of a failure


def supervise(
    tasks: Mapping[str, Task],
    blocks: Sequence[SharedBlock],
    monitor: Monitor,
    request_stop: Callable[[bool], None],
) -> None:
    """Run each named task in a process, and pass reports on until all have ended.

    The first failure ends the run, and `request_stop` is told whether there was one. The
    processes share no lock and no queue, so the death of one cannot block another.
    """
    inbox: queue.SimpleQueue[tuple[str, Message]] = queue.SimpleQueue()
    inherit = [descriptor for block in blocks for descriptor in block.descriptors]

    def deliver(name: str, message: Message) -> None:
        inbox.put((name, message))

    with ExitStack() as processes:
        for name, task in tasks.items():
            processes.enter_context(closing(ChildProcess(task, partial(deliver, name), inherit)))

        running, has_reports = len(tasks), False
        give_up_at, failure = math.inf, None
        while running and time.monotonic() < give_up_at:
            try:
                name, message = inbox.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                name, message = "", []
            if isinstance(message, list):
                has_reports |= bool(message)
                for report in message:
                    monitor.record(report)
            running -= isinstance(message, int)

            stopping = monitor.poll()
            # A signal that stops the run often ends the whole process group. That is no failure.
            if not (stopping and isinstance(message, int)):
                failure = failure or describe_failure(name, message)
            if stopping or failure:
                request_stop(failure is not None)
                grace = _FAILURE_SECONDS if failure else _STOP_SECONDS if has_reports else 0
                give_up_at = min(give_up_at, time.monotonic() + grace)
    if failure:
        raise RunFailed(failure)
