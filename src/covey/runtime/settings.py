"""The settings of the sync modes that have any."""

import re
from dataclasses import dataclass

from covey.errors import SettingError
from covey.settings import setting


@dataclass(frozen=True)
class CentralSettings:
    """--sync central"""

    device: str = setting("cpu", "Where the learner runs: cpu, cuda or cuda:N.")
    learner_batch: int | None = setting(
        None, "Rollouts in each of the learner's updates. Unset: one a worker.", low=1, high=4096
    )
    queue_length: int = setting(
        1, "Finished rollouts that each worker may have waiting for the learner.", low=1, high=64
    )

    def __post_init__(self) -> None:
        if not re.fullmatch(r"cpu|cuda(:\d+)?", self.device):
            raise SettingError(
                "device", f"device must be cpu, cuda or cuda:N, but it is {self.device!r}."
            )
