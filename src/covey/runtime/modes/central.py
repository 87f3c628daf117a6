"""`--sync central`: workers only act, and one more process learns from their rollouts.

The actors go on collecting while it optimises. It has a private copy of the method, which may be
on a GPU, and after each update writes that to the shared memory from which the actors read.
"""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import islice

import torch
from torch import Tensor

from covey.errors import InputError
from covey.methods.base import Method
from covey.runtime.collector import Experience
from covey.runtime.job import Job, Monitor, Report, Start
from covey.runtime.modes.claims import Claims
from covey.runtime.modes.copies import copy_in, copy_out, without_statistics
from covey.runtime.modes.rollout_queue import RolloutQueue, allocate_slots, encode, side_by_side
from covey.runtime.process.channel import Channel
from covey.runtime.process.counters import Counters, Outbox
from covey.runtime.process.launch import Launch
from covey.runtime.process.rpc import Deferred, RpcClient
from covey.runtime.process.shared_memory import move_to_block, shared_block
from covey.runtime.process.supervisor import (
    AsynchronousCoordinator,
    ProcessSpec,
    sharing,
    supervise,
)
from covey.runtime.sync import AsynchronousSync
from covey.runtime.worker import Worker, started_worker, work
from covey.utils.shared_block import SharedBlock


def require_device(device: str) -> None:
    if device == "cpu":
        return
    found = torch.cuda.device_count()
    if (torch.device(device).index or 0) >= found:
        cause = f"PyTorch sees {found or 'no'} CUDA GPU{'s' * (found != 1)} on this machine"
        if not torch.backends.cuda.is_built():
            cause = "there is no GPU to use: this PyTorch was built for the CPU alone"
        raise InputError(f"--device {device} needs a CUDA GPU, but {cause}.", "Use --device cpu.")


def run_central(job: Job, method: Method, monitor: Monitor, launch: Launch | None = None) -> bool:
    """Run the actors and the learner. `method` joins the shared memory.

    With `launch` the actors are elsewhere, and this process stands in for them at the queue.
    """
    counters = _make_counters(job)

    def finish(worker: int, _: int, again: bool) -> None:
        counters["finished"][worker] = not again
        counters["claimed"][worker] = counters["handed_in"][worker]

    with (
        shared_block(method.state().common | counters.tensors) as state,
        closing(allocate_slots(job, method)) as slots,
    ):
        common, here = (job, monitor.first_step, state, slots), sharing(state, slots)
        act = partial(_run_remote_actor, job) if launch else partial(_run_actor, *common)
        specs = [
            ProcessSpec(f"Worker {n}", act, launch or here, finish) for n in range(job.workers)
        ]
        specs.append(ProcessSpec("The learner", partial(_run_learner, *common), here))
        inbox = _RolloutInbox(job, monitor.first_step, method, counters, slots)
        supervise(job, specs, counters, monitor, AsynchronousCoordinator(counters, monitor), inbox)
    return True


def _make_counters(job: Job) -> Counters:
    names = ("sent", "taken", "finished", "claimed", "handed_in")
    return Counters(**dict.fromkeys(names, job.workers))


class _RolloutInbox:
    """Where actors hand in their rollouts."""

    def __init__(
        self, job: Job, first_step: int, method: Method, counters: Counters, slots: SharedBlock
    ) -> None:
        self._claimed, self._handed_in = counters["claimed"], counters["handed_in"]
        self._claims = Claims(job, first_step, method.settings.rollout_steps, self._claimed)
        self._arrays, self.queue = without_statistics(method), RolloutQueue(job, counters, slots)

    def claim(self, actor: int, idle_rows: int) -> tuple[int, int]:
        """The run's step, and the length of the actor's next rollout."""
        return self._claims.step, self._claims.claim(actor, idle_rows)

    def put(self, actor: int, encoded: bytes) -> None:
        self.queue.put(actor, encoded)
        self._handed_in[actor] = self._claimed[actor]

    def turn(self, actor: int, idle_rows: int) -> Deferred:
        return Deferred(
            lambda: self.queue.has_room(actor),
            lambda: (self.claim(actor, idle_rows), copy_out(self._arrays)),
        )


def _run_actor(
    job: Job,
    first_step: int,
    state: SharedBlock,
    slots: SharedBlock,
    start: Start,
    channel: Channel,
) -> None:
    method, counters = job.build_method(AsynchronousSync(start.worker)), _make_counters(job)
    move_to_block(method.state().common | counters.tensors, state)
    inbox = _RolloutInbox(job, first_step, method, counters, slots)

    def wait_for_turn() -> tuple[int, int]:
        counters.wait_until(lambda: inbox.queue.has_room(start.worker))
        return inbox.claim(start.worker, worker.idle_rows)

    with started_worker(job, start, method, channel.send) as worker:
        _act(worker, counters, wait_for_turn, partial(inbox.put, start.worker))


def _run_remote_actor(job: Job, start: Start, channel: Channel) -> None:
    method, counters = job.build_method(AsynchronousSync(start.worker)), RpcClient(channel)
    common = method.state().common

    def wait_for_turn() -> tuple[int, int]:
        (step, length), copies = counters.ask("turn", worker.idle_rows)
        copy_in(common, copies)
        return step, length

    with started_worker(job, start, method, channel.send) as worker:
        _act(worker, counters, wait_for_turn, partial(counters.post, "put"))


def _act(
    worker: Worker,
    counters: Counters,
    wait_for_turn: Callable[[], tuple[int, int]],
    put: Callable[[bytes], None],
) -> None:
    while True:
        step, length = wait_for_turn()  # before acting, so that the weights are fresh
        counters.answer(worker.send_snapshot)
        if counters["stop"][0] or not (experience := worker.collect(step, length)):
            return
        put(encode(experience))


def _run_learner(
    job: Job,
    first_step: int,
    state: SharedBlock,
    slots: SharedBlock,
    start: Start,
    channel: Channel,
) -> None:
    if job.central.device != "cpu":
        torch.set_default_device(job.central.device)
    method, counters = job.build_method(AsynchronousSync()), _make_counters(job)
    # A density model is too large to copy after each update, so such sums are written in place.
    direct = {name: tensor for name, tensor in method.state().summed.items() if tensor.is_cpu}
    own = {name: tensor for name, tensor in method.state().common.items() if name not in direct}
    published = {name: torch.empty_like(tensor, device="cpu") for name, tensor in own.items()}
    move_to_block(direct | published | counters.tensors, state)
    for name, tensor in own.items():
        tensor.copy_(published[name])

    queue = RolloutQueue(job, counters, slots)
    source = partial(_take_batch, queue, counters, [], job.central.learner_batch or job.workers)
    with (
        started_worker(job, start, method, channel.send, has_envs=False) as worker,
        closing(Outbox(channel.send)) as outbox,
    ):
        work(worker, source, _LearnerLink(first_step, own, published, counters, outbox))


def _take_batch(
    queue: RolloutQueue, counters: Counters, parts: list[Experience], size: int, _: int
) -> Experience | None:
    """The last batches may be short, so that every step that was taken is learned and reported.

    A rollout of another length than the first stays in `parts` for the next.
    """
    finished = counters["finished"]
    while len(parts) < size:
        counters.wait_until(lambda: finished.all() or queue.has_any())
        if not queue.has_any():
            break
        parts += islice(queue.take_waiting(), size - len(parts))
    rows = parts[0].rollout.size if parts else 0
    batch = [part for part in parts if part.rollout.size == rows]
    parts[:] = [part for part in parts if part.rollout.size != rows]
    return side_by_side(batch) if batch else None


class _LearnerLink:
    def __init__(
        self,
        step: int,
        own: dict[str, Tensor],
        published: dict[str, Tensor],
        counters: Counters,
        outbox: Outbox,
    ) -> None:
        self.step, self._own, self._published = step, own, published
        self._counters, self._outbox = counters, outbox

    def should_stop(self, send_snapshot: Callable[[], None]) -> bool:
        self._counters.answer(send_snapshot)
        return False  # the actors stop, and then the queue runs dry

    def report(self, report: Report) -> None:
        # An actor may read a mix of two updates. It records the probabilities that it really used.
        for name, tensor in self._own.items():
            self._published[name].copy_(tensor)
        self.step += report.steps
        self._outbox.add(report)
