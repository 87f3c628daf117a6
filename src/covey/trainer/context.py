"""What every part of a run in progress shares."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from covey.config.resolved import Config
from covey.methods.base import Method
from covey.storage.folder import RunFolder
from covey.storage.logs import Row
from covey.trainer.incidents import Incidents

Callback: TypeAlias = Callable[[Row], object]


@dataclass(frozen=True)
class RunContext:
    config: Config
    folder: RunFolder
    method: Method
    incidents: Incidents
    say: Callable[[str], None]
    callbacks: list[Callback]
    is_interrupted: Callable[[], bool]
    started: float
    """The run's beginning, by `time.monotonic`."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started
