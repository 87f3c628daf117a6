"""Signals and groups of processes, on each operating system."""

import faulthandler
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

if sys.platform == "win32":
    import win32api
    import win32con
    import win32job

    HANG_UPS = (signal.SIGBREAK,)
else:
    import fcntl

    HANG_UPS = (signal.SIGHUP,)

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, *HANG_UPS)


def signal_main_thread(number: int) -> None:
    """So that it wakes from any wait, to run the signal's handler."""
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, number)


class ProcessGroup:
    """A child on pipes, and all that it starts. They end together, and with this process.

    Signals from the terminal do not reach them, so a simulator lasts until the run is saved.
    """

    FILES = 3
    """What each keeps open in this process."""

    def __init__(self, command: Sequence[str], inherit: Sequence[int]) -> None:
        lifeline = list(os.pipe()) if sys.platform == "linux" else []
        self.leader = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_worker_environment(),
            pass_fds=(*inherit, *lifeline[:1]),
            process_group=None if sys.platform == "win32" else 0,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        if sys.platform == "win32":
            self._job = _job_of(self.leader.pid)
        self._held = list(lifeline[1:])
        if sys.platform == "linux":
            # When our end closes, the kernel kills the group, even if it is stuck in native code.
            fcntl.fcntl(lifeline[0], fcntl.F_SETOWN, -self.leader.pid)
            fcntl.fcntl(lifeline[0], fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline[0], fcntl.F_SETFL, os.O_ASYNC)
            os.close(lifeline[0])

    def show_stack(self) -> None:
        """Have the leader print where it is, once it has called `lead_group`."""
        if sys.platform != "win32":
            self.leader.send_signal(signal.SIGUSR1)

    def kill(self) -> None:
        if sys.platform == "win32":
            win32job.TerminateJobObject(self._job, 1)
        else:
            with suppress(ProcessLookupError, PermissionError):  # macOS, if only zombies are left
                os.killpg(self.leader.pid, signal.SIGKILL)

    def close(self) -> None:
        while self._held:
            os.close(self._held.pop())
        assert self.leader.stdin is not None
        with suppress(OSError):
            self.leader.stdin.close()


if sys.platform == "win32":

    def _job_of(process_id: int) -> object:
        """It holds that process and all that it starts, and kills them when we let go of it."""
        job, kind = win32job.CreateJobObject(None, ""), win32job.JobObjectExtendedLimitInformation
        limits = win32job.QueryInformationJobObject(job, kind)
        limits["BasicLimitInformation"]["LimitFlags"] = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
        win32job.SetInformationJobObject(job, kind, limits)
        rights = win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE
        win32job.AssignProcessToJobObject(job, win32api.OpenProcess(rights, False, process_id))
        return job


def lead_group(on_terminate: Callable[[], None]) -> None:
    """What the leader of a `ProcessGroup` calls first. `on_terminate` answers SIGTERM."""
    faulthandler.enable()
    for number in (signal.SIGINT, *HANG_UPS):  # which are for the parent to answer
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: on_terminate())
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, all_threads=False)
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))


def end_own_group() -> None:
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)


def _worker_environment() -> dict[str, str]:
    """Environment variables for a worker process."""
    return {
        **os.environ,
        # Read when the libraries load, which is too early for anything but the environment.
        "OMP_NUM_THREADS": "1",
        "MKL_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "VECLIB_MAXIMUM_THREADS": "1",
        # Workers import what their parent could, the user's own modules included.
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
    }
