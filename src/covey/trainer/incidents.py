"""What went wrong in a run: telling the user, and deciding when it has been too much."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from covey.errors import RunFailed
from covey.runtime.job import Failure
from covey.storage.folder import FolderGone, RunFolder
from covey.utils.terminal import printable

_WINDOW_SECONDS = 600.0
_SAME_EVENT_SECONDS = 2.0
_MOST_FROM_ONE_CHECKPOINT = 3


class _Event(NamedTuple):
    began: float
    sources: set[str]


class Incidents:
    """Failures of different sources at the same moment have one cause, so they count once."""

    def __init__(
        self, folder: RunFolder, max_failures: int, restarts: int, show: Callable[[str], None]
    ) -> None:
        self.restarts = restarts
        self._folder, self._max_failures, self._show = folder, max_failures, show
        self._events: list[_Event] = []
        self._rollbacks: Counter[int] = Counter()

    def notice(self, text: str) -> None:
        self.log(text)
        self._show(text)

    def restart(self, failure: Failure, back_to_step: int | None = None) -> None:
        """Record a failure that calls for a restart, or raise if there have been too many."""
        self.log(failure.description)
        now = time.monotonic()
        events = self._events = [e for e in self._events if now - e.began < _WINDOW_SECONDS]
        is_recent = events and now - events[-1].began < _SAME_EVENT_SECONDS
        if not is_recent or failure.source in events[-1].sources:
            events.append(_Event(now, set()))
        events[-1].sources.add(failure.source)
        if len(events) >= self._max_failures:
            raise self._give_up(failure, f"max_failures ({len(events)}) came within ten minutes")

        remedy = "It restarts."
        if back_to_step is not None:
            self._rollbacks[back_to_step] += 1
            if self._rollbacks[back_to_step] == _MOST_FROM_ONE_CHECKPOINT:
                raise self._give_up(failure, "it failed three times from one checkpoint")
            remedy = f"The run goes back to step {back_to_step:,}."
        self.restarts += 1
        self._show(f"{self._in_short(failure.description)} {remedy}")

    def setback(self, description: str) -> None:
        """Record a failure that training can do without."""
        self.log(description)
        self._show(f"{self._in_short(description)} Training does not depend on it.")

    def log(self, text: str) -> None:
        # A full disk, or a lost folder, is reported by the next write that matters.
        with (
            suppress(OSError, FolderGone),
            self._folder.incidents.open("a", encoding="utf-8") as file,
        ):
            file.write(f"{datetime.now():%Y-%m-%d %H:%M:%S} {printable(text.rstrip())}\n")

    def _in_short(self, description: str) -> str:
        first, *traceback = description.strip().splitlines()
        if traceback:
            first += f" {traceback[-1]} (traceback in {self._folder.incidents})."
        return first

    def _give_up(self, failure: Failure, reason: str) -> RunFailed:
        return RunFailed(f"{failure.description.rstrip()}\nThe run gave up, since {reason}.")
