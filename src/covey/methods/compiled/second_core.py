"""Running kernels on two cores. They let go of Python's lock, so a thread will do."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

from covey.utils.system import usable_cores


class SecondCore:
    def __init__(self, workers: int) -> None:
        self._thread = ThreadPoolExecutor(1) if usable_cores() >= 2 * workers else None

    def side_by_side(self, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        """The results of tasks that touch nothing of each other's. The later half may run apart."""
        half = -(-len(tasks) // 2) if self._thread else len(tasks)
        others = [self._thread.submit(task) for task in tasks[half:]] if self._thread else []
        try:
            results = [task() for task in tasks[:half]]
        finally:  # or they would go on writing while the run is saved
            wait(others)
        return results + [other.result() for other in others]
