"""`--sync hogwild`: worker processes that update shared memory without locks."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

from covey.methods.method import Method
from covey.runtime.board import Board, Outbox
from covey.runtime.claims import Claims
from covey.runtime.job import Job, Monitor, Report, Start
from covey.runtime.line import Line
from covey.runtime.shared import move_to_block, shared_block
from covey.runtime.supervisor import FreePacer, Role, sharing, supervise
from covey.runtime.sync import AsynchronousSync
from covey.runtime.worker import started_worker, work
from covey.system import SharedBlock


def run_hogwild(job: Job, method: Method, monitor: Monitor) -> bool:
    """Run the workers. `method` joins the shared memory, so its policy follows theirs.

    Every worker writes the method's part of that memory, and those races are meant.
    """
    board = _make_board(job)

    def forget_unreported(worker: int, reported: int, _: bool) -> None:
        # Or the logs would end short of the budget.
        board["steps"][worker] = board["claimed"][worker] = reported

    with shared_block(method.state().common | board.tensors) as block:
        run = partial(_run_worker, job, monitor.first_step, block)
        roles = [
            Role(f"Worker {n}", run, sharing(block), forget_unreported) for n in range(job.workers)
        ]
        supervise(job, roles, board, monitor, FreePacer(board, monitor))
    return True


def _make_board(job: Job) -> Board:
    return Board(steps=job.workers, claimed=job.workers)


def _run_worker(job: Job, first_step: int, block: SharedBlock, start: Start, line: Line) -> None:
    method, board = job.build_method(AsynchronousSync(start.worker)), _make_board(job)
    move_to_block(method.state().common | board.tensors, block)
    claims = Claims(job, first_step, method.settings.rollout_steps, board["claimed"])
    with (
        started_worker(job, start, method, line.send) as worker,
        closing(Outbox(line.send)) as outbox,
    ):
        link = _BoardLink(first_step, board, outbox)
        work(worker, lambda step: worker.collect(step, claims.claim(start.worker)), link)


class _BoardLink:
    def __init__(self, first_step: int, board: Board, outbox: Outbox) -> None:
        self._first_step, self._board, self._outbox = first_step, board, outbox
        self._steps, self._stop = board["steps"], board["stop"]

    @property
    def step(self) -> int:
        return self._first_step + int(self._steps.sum())

    def should_stop(self, send_snapshot: Callable[[], None]) -> bool:
        self._board.answer(send_snapshot)
        return bool(self._stop[0])

    def report(self, report: Report) -> None:
        self._steps[report.worker] += report.steps
        self._outbox.add(report)
