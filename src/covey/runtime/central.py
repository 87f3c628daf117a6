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
from covey.runtime.job import Experience, Job, Monitor, Report, Send, Start
from covey.runtime.rollout_queue import RolloutQueue, allocate_slots, side_by_side
from covey.runtime.shared import move_to_block, shared_block
from covey.runtime.supervisor import FreePacer, Role, supervise
from covey.runtime.sync import AsynchronousSync
from covey.runtime.worker import started_worker, work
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


def run_central(job: Job, method: Method, monitor: Monitor) -> bool:
    """Run the actors and the learner. `method` joins the shared memory, as the actors' do."""
    board = _make_board(job)

    def finish(worker: int, _: int, again: bool) -> None:
        board["finished"][worker] = not again

    with (
        shared_block(method.state().common | board.tensors) as state,
        closing(allocate_slots(job, method)) as slots,
    ):
        common = (job, monitor.first_step, state, slots)
        act = partial(_run_actor, *common)
        roles = [Role(f"Worker {n}", act, finish) for n in range(job.workers)]
        roles.append(Role("The learner", partial(_run_learner, *common)))
        supervise(job, roles, [state, slots], board, monitor, FreePacer(board, monitor))
    return True


def _make_board(job: Job) -> Board:
    return Board(**dict.fromkeys(("sent", "taken", "finished"), job.workers))


def _run_actor(
    job: Job, first_step: int, state: SharedBlock, slots: SharedBlock, start: Start, send: Send
) -> None:
    method, board = job.build_method(AsynchronousSync(start.worker)), _make_board(job)
    move_to_block(method.state().common | board.tensors, state)
    queue = RolloutQueue(job, board, slots)
    steps_each = method.settings.rollout_steps * job.envs_per_worker
    with started_worker(job, start, method, send) as worker:
        while True:
            queue.wait_for_room(start.worker)  # before acting, so that the weights are fresh
            board.answer(worker.send_snapshot)
            step = first_step + steps_each * int(board["sent"].sum())
            if board["stop"][0] or not (experience := worker.collect(step)):
                break
            queue.put(start.worker, experience)


def _run_learner(
    job: Job, first_step: int, state: SharedBlock, slots: SharedBlock, start: Start, send: Send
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
    source = partial(_take_batch, queue, board, job.central.learner_batch or job.workers)
    with (
        started_worker(job, start, method, send, has_envs=False) as worker,
        closing(Outbox(send)) as outbox,
    ):
        work(worker, source, _LearnerLink(first_step, own, published, board, outbox))


def _take_batch(queue: RolloutQueue, board: Board, size: int, _: int) -> Experience | None:
    """The last batch may be short, so that every step that was taken is learned and reported."""
    parts: list[Experience] = []
    finished = board["finished"]
    while len(parts) < size:
        board.wait_until(lambda: finished.all() or queue.has_any())
        if not queue.has_any():
            break
        parts += islice(queue.take_waiting(), size - len(parts))
    return side_by_side(parts) if parts else None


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
