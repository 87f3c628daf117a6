"""Sharing a run's budget out, so that its last rollouts are cut short and none overshoots."""

from typing import Any

from numpy.typing import NDArray

from covey.runtime.job import Job


class Claims:
    """`claimed` has each worker's steps, those under way too. Each entry has one writer."""

    def __init__(self, job: Job, first_step: int, length: int, claimed: NDArray[Any]) -> None:
        self._job, self._first_step, self._length, self._claimed = job, first_step, length, claimed

    @property
    def step(self) -> int:
        return self._first_step + int(self._claimed.sum())

    def claim(self, worker: int, idle_rows: int) -> int:
        """The length of the worker's next rollout. 0 means that the steps are spent.

        It gives back the rows of its last that were no steps.
        """
        self._claimed[worker] -= idle_rows
        length = self._job.rollout_length(self._length, self.step)
        self._claimed[worker] += length * self._job.envs_per_worker
        return length
