"""The settings of the runtime."""

import re
from dataclasses import dataclass

from covey.errors import SettingError
from covey.utils.settings import names, seconds, setting, when

_CENTRAL = [when("sync", "central")]


@dataclass(frozen=True)
class RecoverySettings:
    """Checkpoints and failures"""

    checkpoint_every: float = setting(60.0, "Seconds between checkpoints.", above=0, parse=seconds)
    worker_timeout: float = setting(
        60.0,
        "A worker that takes no step for this many seconds is hung, and is restarted.",
        low=1,
        parse=seconds,
    )
    max_failures: int = setting(5, "This many failures in ten minutes end the run.", low=1)
    replay_timeout: float | None = setting(
        None,
        "Seconds that a resumed worker may spend taking its open episodes' actions again. 0 starts "
        "new ones. Unset: 60 in what is known to be a simulation, and otherwise 0.",
        low=0,
        parse=seconds,
    )


@dataclass(frozen=True)
class CentralSettings:
    """--sync central"""

    device: str = setting("cpu", "Where the learner runs: cpu, cuda or cuda:N.")
    learner_batch: int | None = setting(
        None, "Rollouts in each update. Unset: one a worker.", low=1, high=4096, needs=_CENTRAL
    )
    queue_length: int = setting(
        1, "Finished rollouts that each worker may have waiting.", low=1, high=64, needs=_CENTRAL
    )

    def __post_init__(self) -> None:
        if not re.fullmatch(r"cpu|cuda(:\d+)?", self.device):
            raise SettingError(
                "device", f"device must be cpu, cuda or cuda:N, but it is {self.device!r}."
            )


@dataclass(frozen=True)
class ServerSettings:
    """--sync server"""

    max_staleness: int | None = setting(
        None,
        "A gradient is dropped if more updates than this have passed since its weights. Unset: "
        "twice the workers.",
        low=0,
        needs=[when("sync", "server")],
    )


@dataclass(frozen=True)
class ClusterSettings:
    """A Ray cluster"""

    cluster: str | None = setting(
        None,
        "Run the workers on Ray: local starts a private one, and HOST:PORT joins yours. Or none.",
        parse=lambda text: None if text == "none" else text,
    )
    ship: tuple[str, ...] = setting(
        (), "Files and folders that the environment reads, to send with its code.", parse=names
    )

    def __post_init__(self) -> None:
        address = re.fullmatch(
            r"([\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", self.cluster or "", re.ASCII
        )
        if self.cluster not in (None, "local") and not (address and 0 < int(address[2]) < 65536):
            raise SettingError(
                "cluster",
                f"cluster must be local, or the HOST:PORT that `ray start --head` printed, such "
                f"as 10.0.0.1:6379, but it is {self.cluster!r}.",
            )
