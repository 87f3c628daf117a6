"""The sync modes that users can name."""

from collections.abc import Callable
from typing import NamedTuple

from covey.methods.base import Method
from covey.runtime.job import Job, Monitor
from covey.runtime.modes.central import run_central
from covey.runtime.modes.hogwild import run_hogwild
from covey.runtime.modes.local import run_local
from covey.runtime.modes.lockstep import run_lockstep
from covey.runtime.modes.remote_lockstep import run_remote_lockstep
from covey.runtime.modes.server import run_server
from covey.runtime.process.launch import Launch


class Mode(NamedTuple):
    run: Callable[[Job, Method, Monitor], bool]
    """Returns whether it ended at a point that suits a checkpoint."""
    is_exact: bool
    """Equal seeds give equal bits, so only points between updates suit one. Otherwise, any does."""
    run_on_cluster: Callable[[Job, Method, Monitor, Launch], bool] | None = None


MODES = {
    "local": Mode(run_local, is_exact=True),
    "hogwild": Mode(run_hogwild, is_exact=False),
    "lockstep": Mode(run_lockstep, is_exact=True, run_on_cluster=run_remote_lockstep),
    "central": Mode(run_central, is_exact=False, run_on_cluster=run_central),
    "server": Mode(run_server, is_exact=False, run_on_cluster=run_server),
}
