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
from covey.methods.method import Method
from covey.runtime.board import Board, Outbox
from covey.runtime.claims import Claims
from covey.runtime.copies import copy_in, copy_out, without_statistics
from covey.runtime.desk import Later, RemoteBoard
from covey.runtime.job import Experience, Job, Monitor, Report, Start
from covey.runtime.line import Line
from covey.runtime.process import Launch
from covey.runtime.rollout_queue import RolloutQueue, allocate_slots, encode, side_by_side
from covey.runtime.shared import move_to_block, shared_block
from covey.runtime.supervisor import FreePacer, Role, sharing, supervise
from covey.runtime.sync import AsynchronousSync
from covey.runtime.worker import Worker, started_worker, work
from covey.system import SharedBlock


def require_device(device: str) -> None:
    if device == "cpu":
        return
    found = torch.cuda.device_count()
    if (torch.device(device).index or 0) >= found:
        cause = f"PyTorch sees {found or 'no'} CUDA GPU{'s' * (found != 1)} on this machine"
        if not torch.backends.cuda.is_built():
            cause = "there is no GPU to use: this PyTorch was built for the CPU alone"
        raise InputError(f"--device {device} needs a CUDA GPU, but {cause}. Use --device cpu.")


def run_central(job: Job, method: Method, monitor: Monitor, launch: Launch | None = None) -> bool:
    """Run the actors and the learner. `method` joins the shared memory.

    With `launch` the actors are elsewhere, and this process stands in for them at the queue.
    """
    board = _make_board(job)

    def finish(worker: int, _: int, again: bool) -> None:
        board["finished"][worker] = not again
        board["claimed"][worker] = board["handed_in"][worker]

    with (
        shared_block(method.state().common | board.tensors) as state,
        closing(allocate_slots(job, method)) as slots,
    ):
        common, here = (job, monitor.first_step, state, slots), sharing(state, slots)
        act = partial(_run_remote_actor, job) if launch else partial(_run_actor, *common)
        roles = [Role(f"Worker {n}", act, launch or here, finish) for n in range(job.workers)]
        roles.append(Role("The learner", partial(_run_learner, *common), here))
        counter = _Counter(job, monitor.first_step, method, board, slots)
        supervise(job, roles, board, monitor, FreePacer(board, monitor), counter)
    return True


def _make_board(job: Job) -> Board:
    names = ("sent", "taken", "finished", "claimed", "handed_in")
    return Board(**dict.fromkeys(names, job.workers))


class _Counter:
    """Where actors hand in their rollouts."""

    def __init__(
        self, job: Job, first_step: int, method: Method, board: Board, slots: SharedBlock
    ) -> None:
        self._claimed, self._handed_in = board["claimed"], board["handed_in"]
        self._claims = Claims(job, first_step, method.settings.rollout_steps, self._claimed)
        self._arrays, self.queue = without_statistics(method), RolloutQueue(job, board, slots)

    def claim(self, actor: int) -> tuple[int, int]:
        """The run's step, and the length of the actor's next rollout."""
        return self._claims.step, self._claims.claim(actor)

    def put(self, actor: int, encoded: bytes) -> None:
        self.queue.put(actor, encoded)
        self._handed_in[actor] = self._claimed[actor]

    def turn(self, actor: int) -> Later:
        return Later(
            lambda: self.queue.has_room(actor), lambda: (self.claim(actor), copy_out(self._arrays))
        )


def _run_actor(
    job: Job, first_step: int, state: SharedBlock, slots: SharedBlock, start: Start, line: Line
) -> None:
    method, board = job.build_method(AsynchronousSync(start.worker)), _make_board(job)
    move_to_block(method.state().common | board.tensors, state)
    counter = _Counter(job, first_step, method, board, slots)

    def wait_for_turn() -> tuple[int, int]:
        board.wait_until(lambda: counter.queue.has_room(start.worker))
        return counter.claim(start.worker)

    with started_worker(job, start, method, line.send) as worker:
        _act(worker, board, wait_for_turn, partial(counter.put, start.worker))


def _run_remote_actor(job: Job, start: Start, line: Line) -> None:
    method, board = job.build_method(AsynchronousSync(start.worker)), RemoteBoard(line)
    common = method.state().common

    def wait_for_turn() -> tuple[int, int]:
        (step, length), copies = board.ask("turn")
        copy_in(common, copies)
        return step, length

    with started_worker(job, start, method, line.send) as worker:
        _act(worker, board, wait_for_turn, partial(board.post, "put"))


def _act(
    worker: Worker,
    board: Board,
    wait_for_turn: Callable[[], tuple[int, int]],
    put: Callable[[bytes], None],
) -> None:
    while True:
        step, length = wait_for_turn()  # before acting, so that the weights are fresh
        board.answer(worker.send_snapshot)
        if board["stop"][0] or not (experience := worker.collect(step, length)):
            return
        put(encode(experience))


def _run_learner(
    job: Job, first_step: int, state: SharedBlock, slots: SharedBlock, start: Start, line: Line
) -> None:
    if job.central.device != "cpu":
        torch.set_default_device(job.central.device)
    method, board = job.build_method(AsynchronousSync()), _make_board(job)
    # A density model is too large to copy after each update, so such sums are written in place.
    direct = {name: each for name, each in method.state().summed.items() if each.is_cpu}
    own = {name: each for name, each in method.state().common.items() if name not in direct}
    published = {name: torch.empty_like(each, device="cpu") for name, each in own.items()}
    move_to_block(direct | published | board.tensors, state)
    for name, tensor in own.items():
        tensor.copy_(published[name])

    queue = RolloutQueue(job, board, slots)
    source = partial(_take_batch, queue, board, [], job.central.learner_batch or job.workers)
    with (
        started_worker(job, start, method, line.send, has_envs=False) as worker,
        closing(Outbox(line.send)) as outbox,
    ):
        work(worker, source, _LearnerLink(first_step, own, published, board, outbox))


def _take_batch(
    queue: RolloutQueue, board: Board, parts: list[Experience], size: int, _: int
) -> Experience | None:
    """The last batches may be short, so that every step that was taken is learned and reported.

    A rollout of another length than the first stays in `parts` for the next.
    """
    finished = board["finished"]
    while len(parts) < size:
        board.wait_until(lambda: finished.all() or queue.has_any())
        if not queue.has_any():
            break
        parts += islice(queue.take_waiting(), size - len(parts))
    steps = parts[0].rollout.steps if parts else 0
    batch = [each for each in parts if each.rollout.steps == steps]
    parts[:] = [each for each in parts if each.rollout.steps != steps]
    return side_by_side(batch) if batch else None


class _LearnerLink:
    def __init__(
        self,
        step: int,
        own: dict[str, Tensor],
        published: dict[str, Tensor],
        board: Board,
        outbox: Outbox,
    ) -> None:
        self.step, self._own, self._published = step, own, published
        self._board, self._outbox = board, outbox

    def should_stop(self, send_snapshot: Callable[[], None]) -> bool:
        self._board.answer(send_snapshot)
        return False  # the actors stop, and then the queue runs dry

    def report(self, report: Report) -> None:
        # An actor may read a mix of two updates. It records the probabilities that it really used.
        for name, tensor in self._own.items():
            self._published[name].copy_(tensor)
        self.step += report.steps
        self._outbox.add(report)
