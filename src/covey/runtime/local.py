"""`--sync local`: one worker, in the caller's process. Equal seeds give equal bits."""

from covey.methods.method import Method
from covey.runtime.job import Job, Monitor, Report
from covey.runtime.worker import own_envs, work


def run_local(job: Job, method: Method, monitor: Monitor) -> None:
    with own_envs(job, 0, method) as source:
        work(job, 0, method, source, _DirectLink(monitor))


class _DirectLink:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self.step = 0

    def should_stop(self) -> bool:
        return self._monitor.poll()

    def report(self, report: Report) -> None:
        self.step += report.steps
        self._monitor.record(report)
