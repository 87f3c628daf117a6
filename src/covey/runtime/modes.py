"""The sync modes that users can name."""

from collections.abc import Callable

from covey.methods.method import Method
from covey.runtime.central import run_central
from covey.runtime.hogwild import run_hogwild
from covey.runtime.job import Job, Monitor
from covey.runtime.local import run_local
from covey.runtime.lockstep import run_lockstep

MODES: dict[str, Callable[[Job, Method, Monitor], None]] = {
    "local": run_local,
    "hogwild": run_hogwild,
    "lockstep": run_lockstep,
    "central": run_central,
}
