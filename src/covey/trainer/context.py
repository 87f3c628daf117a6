"""What every part of a run in progress shares."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from covey.config.resolved import Config
from covey.methods.base import Method
from covey.storage.folder import RunFolder
from covey.storage.logs import Row
from covey.trainer.control import Control
from covey.trainer.incidents import Incidents


@dataclass(frozen=True)
class RunContext:
    config: Config
    folder: RunFolder
    method: Method
    incidents: Incidents
    say: Callable[[str], None]
    callbacks: list[Callable[[Row, Control], object]]
    env_attrs: dict[str, Any]
    """What the callback has set. Unlike the rest of a run, it never goes back to a checkpoint."""
    is_interrupted: Callable[[], bool]
    started: float
    """The run's beginning, by `time.monotonic`."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started
