"""Starting worker processes, watching them, restarting them, and making sure that they end."""

import math
import queue
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from covey.errors import RunFailed
from covey.runtime.job import Failure, Job, Message, Monitor, Notice, Report, Rollback, Start
from covey.runtime.process.channel import Bulletin, Channel
from covey.runtime.process.counters import Counters
from covey.runtime.process.launch import (
    AskedToEnd,
    ChildProcess,
    Ended,
    Event,
    Launch,
    NoRoom,
    Placed,
    Process,
)
from covey.runtime.process.rpc import Request, RpcServer
from covey.utils.shared_block import SharedBlock

_POLL_SECONDS = 0.1
_AWAITED_POLL_SECONDS = 0.005  # a reply may hang on shared memory, whose changes wake nobody
_STOP_SECONDS = 15.0  # for workers to finish a rollout and close their environments
_FAILURE_SECONDS = 2.0  # the same, when the user is waiting to hear of a failure
_SNAPSHOT_SECONDS = 1.0


class ProcessSpec(NamedTuple):
    """One process of a run. Its place in the list of specs is its number as a worker."""

    name: str
    run: Callable[[Start, Channel], None]
    launch: Launch
    after_end: Callable[[int, int, bool], None] | None = None
    """Given its number, the steps that it reported, and whether it will restart. A spec without
    this cannot restart alone, so its failure takes the run back to the last checkpoint."""


def sharing(*blocks: SharedBlock) -> Launch:
    """Launches processes on this machine that can map those blocks."""
    return partial(
        ChildProcess, inherit=[descriptor for block in blocks for descriptor in block.descriptors]
    )


class Coordinator(Protocol):
    """Passes messages to a `Monitor`, and chooses the moments for checkpoints."""

    def record(self, message: Message) -> None: ...

    def poll(self) -> bool: ...


class AsynchronousCoordinator:
    """For workers that wait for nothing. It asks for snapshots shortly before each checkpoint."""

    def __init__(self, counters: Counters, monitor: Monitor) -> None:
        self._counters, self._monitor, self._has_asked = counters, monitor, False

    def record(self, message: Message) -> None:
        self._monitor.record(message)

    def poll(self) -> bool:
        left = self._monitor.seconds_to_checkpoint()
        if left <= _SNAPSHOT_SECONDS and not self._has_asked:
            self._counters.ask_for_snapshots()
            self._has_asked = True
        if left <= 0:
            self._monitor.checkpoint()
            self._has_asked = False
        return self._monitor.poll()


def supervise(
    job: Job,
    specs: Sequence[ProcessSpec],
    counters: Counters,
    monitor: Monitor,
    coordinator: Coordinator,
    service: object = None,
) -> None:
    """Run each spec in a process, and pass its messages on until all have ended.

    The processes share no lock and no queue, so the death of one cannot block another.
    `service` answers the requests of those that share no memory with this one.
    """
    rpc = RpcServer(service, counters)
    pool = _WorkerPool(job, specs, counters, monitor, rpc)
    try:
        for worker in range(len(specs)):
            pool.start(worker, again=False)
        pool.watch(coordinator)
    except Exception:
        counters.request_stop(failed=True)
        rpc.answer()
        deadline = time.monotonic() + _FAILURE_SECONDS
        for process in pool.running.values():
            process.wait(deadline - time.monotonic())
        raise
    finally:
        for process in pool.running.values():
            process.end("was closed.")  # all at once, since each takes a moment to go
        for process in pool.running.values():
            process.close()


def _run_steered(
    run: Callable[[Start, Channel], None], start: Start, first: dict[str, Any], channel: Channel
) -> None:
    def env_attrs() -> Any:
        return (channel.latest_bulletin() or Bulletin(first)).content

    run(start._replace(env_attrs=env_attrs), channel)


class _WorkerPool:
    def __init__(
        self,
        job: Job,
        specs: Sequence[ProcessSpec],
        counters: Counters,
        monitor: Monitor,
        rpc: RpcServer,
    ) -> None:
        self._job, self._specs, self._counters, self._monitor = job, specs, counters, monitor
        self._rpc = rpc
        self._inbox: queue.SimpleQueue[tuple[int, Event]] = queue.SimpleQueue()
        self._reported: Counter[int] = Counter()
        self._unplaced: set[int] = set()
        """Those that wait for a core on a cluster."""
        self._is_ending, self._posted = False, dict(monitor.env_attrs)
        self.running: dict[int, Process] = {}

    def start(self, worker: int, again: bool) -> None:
        def deliver(event: Event) -> None:
            self._inbox.put((worker, event))

        spec = self._specs[worker]
        start = self._monitor.start_of(worker, again)
        task = partial(_run_steered, spec.run, start, dict(self._monitor.env_attrs))
        self.running[worker] = spec.launch(task, deliver, self._job.recovery.worker_timeout)

    def watch(self, coordinator: Coordinator) -> None:
        give_up_at = math.inf
        while self.running and time.monotonic() < give_up_at:
            try:
                seconds = _AWAITED_POLL_SECONDS if self._rpc.is_awaited else _POLL_SECONDS
                worker, event = self._inbox.get(timeout=seconds)
            except queue.Empty:
                worker, event = -1, []
            for message in event if isinstance(event, list) else ():
                if isinstance(message, Request):
                    self._rpc.serve(worker, message, self.running[worker].tell)
                else:
                    coordinator.record(message)
                if isinstance(message, Report):
                    self._reported[worker] += message.steps

            if stopping := coordinator.poll():
                self._counters.request_stop(failed=False)
                grace = _STOP_SECONDS if self._reported else 0
                give_up_at = min(give_up_at, time.monotonic() + grace)
            self._rpc.answer()
            self._post_env_attrs()
            match event:
                case AskedToEnd() if not stopping:
                    self.running[worker].end("was ended by SIGTERM.")
                case NoRoom() if stopping or self._is_ending:
                    self._unplaced.add(worker)
                case NoRoom():
                    self._do_without(worker)
                case Placed() if worker in self._unplaced:
                    self._unplaced.remove(worker)
                    name = self._specs[worker].name
                    self._monitor.record(Notice(f"{name} has found room, and is back."))
                case Ended(problem):
                    self._on_exit(worker, problem, stopping)
            for waiting in self._unplaced if stopping or self._is_ending else ():
                self.running[waiting].end("never found room.")

    def _post_env_attrs(self) -> None:
        wanted = self._monitor.env_attrs
        if any(self._posted.get(name, ...) is not value for name, value in wanted.items()):
            self._posted = dict(wanted)
            for process in self.running.values():
                process.tell(Bulletin(self._posted))

    def _do_without(self, worker: int) -> None:
        self._unplaced.add(worker)
        spec, left = self._specs[worker], self._job.workers - len(self._unplaced)
        if spec.after_end is None or not left:
            raise RunFailed(
                f"The cluster has no room for {spec.name}, and training cannot go on without it, "
                "so the run stops. Add a node, or resume with fewer --workers or --cluster none."
            )
        text = f"The cluster has no room for {spec.name}. Training goes on without it until it has."
        self._monitor.record(Notice(text))

    def _on_exit(self, worker: int, problem: str | None, stopping: bool) -> None:
        self.running.pop(worker).close()
        self._rpc.forget(worker)
        self._is_ending |= not problem  # the steps are spent
        if worker in self._unplaced and (stopping or self._is_ending):
            problem = None
        self._unplaced.discard(worker)
        name, _, _, after_end = self._specs[worker]
        if after_end:
            after_end(worker, self._reported[worker], bool(problem) and not stopping)
        if not problem or self._counters["abandon"][0]:
            return
        if stopping:  # there is nothing left to restart it for
            self._monitor.record(Notice(f"As the run stopped: {name} {problem}"))
            self._counters.request_stop(failed=after_end is None)
        elif after_end:
            self._monitor.record(Failure(name, f"{name} {problem}"))
            self.start(worker, again=True)
        else:
            raise Rollback(name, f"{name} {problem}")
