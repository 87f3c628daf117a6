"""`--sync hogwild`: worker processes that update shared memory without locks."""

from contextlib import closing
from functools import partial

from covey.methods.method import Method
from covey.runtime.board import Board, Outbox
from covey.runtime.job import Job, Monitor, Report
from covey.runtime.shared import move_to_block, shared_block
from covey.runtime.supervisor import Send, supervise
from covey.runtime.sync import AsynchronousSync
from covey.runtime.worker import own_envs, work
from covey.system import SharedBlock


def run_hogwild(job: Job, method: Method, monitor: Monitor) -> None:
    """Run the workers. `method` joins the shared memory, so its policy follows theirs.

    Every worker writes the method's part of that memory, and those races are meant.
    """
    board = Board(steps=job.workers)
    with shared_block(method.state().common | board.tensors) as block:
        tasks = {f"Worker {n}": partial(_run_worker, job, n, block) for n in range(job.workers)}
        supervise(tasks, [block], monitor, board.request_stop)


def _run_worker(job: Job, worker: int, block: SharedBlock, send: Send) -> None:
    method, board = job.build_method(AsynchronousSync()), Board(steps=job.workers)
    move_to_block(method.state().common | board.tensors, block)
    with closing(Outbox(send)) as outbox, own_envs(job, worker, method) as source:
        work(job, worker, method, source, _BoardLink(board, outbox))


class _BoardLink:
    def __init__(self, board: Board, outbox: Outbox) -> None:
        self._steps, self._stop, self._outbox = board["steps"], board["stop"], outbox

    @property
    def step(self) -> int:
        return int(self._steps.sum())

    def should_stop(self) -> bool:
        return bool(self._stop[0])

    def report(self, report: Report) -> None:
        self._steps[report.worker] += report.steps
        self._outbox.add(report)
