"""`--sync local`: one worker, in the caller's process. Equal seeds give equal bits."""

from collections.abc import Callable

from covey.methods.base import Method
from covey.runtime.job import Job, Message, Monitor, Report
from covey.runtime.worker import started_worker, work


def run_local(job: Job, method: Method, monitor: Monitor) -> bool:
    def send(messages: list[Message]) -> None:
        for message in messages:
            monitor.record(message)

    start = monitor.start_of(0, again=False)._replace(env_attrs=lambda: dict(monitor.env_attrs))
    with started_worker(job, start, method, send) as worker:
        work(worker, worker.in_step_with(1), _DirectLink(monitor))
    return True


class _DirectLink:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self.step = monitor, monitor.first_step

    def should_stop(self, send_snapshot: Callable[[], None]) -> bool:
        if self._monitor.poll():
            return True
        if self._monitor.seconds_to_checkpoint() <= 0:
            send_snapshot()
            self._monitor.checkpoint()
        return False

    def report(self, report: Report) -> None:
        self.step += report.steps
        self._monitor.record(report)
