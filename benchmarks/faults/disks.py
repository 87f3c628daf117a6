"""A disk that fills, and one that is read-only. Each is mounted in a namespace of its own."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness.command import COVEY

import covey
from faults.kills import MODES
from faults.live_run import require_orderly_logs, saved_step

_PRIVATELY = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
_ENV = f"{Path(__file__).parents[1] / 'tasks.py'}:ReadOff"


def can_mount() -> bool:
    trial = [*_PRIVATELY, 'mount -t tmpfs none "$0"', tempfile.gettempdir()]
    return bool(shutil.which("unshare")) and not subprocess.run(trial, check=False).returncode


def disks() -> dict[str, Any]:
    """A full disk in each sync mode but server, and a read-only folder."""
    return {"full": [fill_the_disk(mode) for mode in MODES], "read_only": resume_read_only()}


def fill_the_disk(mode: str) -> dict[str, Any]:
    """Something else takes all the space, once the run has a checkpoint of some training."""
    script = """
        mount -t tmpfs -o size=20m none disk
        "$@" & run=$!
        until ls disk/run/checkpoints/*-step-[1-9]*/manifest.json || ! kill -0 $run; do
            sleep 0.1
        done >/dev/null 2>&1
        while kill -0 $run; do cat /dev/zero >>disk/filler; sleep 0.1; done 2>/dev/null
        wait $run; status=$?
        cp -r disk/run rescued; exit $status
    """
    flags = (*MODES[mode], "--time", "1h", "--out", "disk/run", "--set", "checkpoint_every=0.5")
    with tempfile.TemporaryDirectory() as parent:
        Path(parent, "disk").mkdir()
        message = _fails(1, script, parent, "train", _ENV, *flags)
        assert "Cannot write disk/run/" in message
        assert "No space left" in message
        rescued = Path(parent, "rescued")
        step = saved_step(rescued)
        assert step > 0
        covey.resume(rescued, steps=step + 500, quiet=True)
        assert not (rescued / "incidents.log").exists()  # so it did not have to fall back
        require_orderly_logs(rescued)
    return {"mode": mode, "resumed_from": step, "message": message}


def resume_read_only() -> str:
    script = 'mount --bind run run && mount -o remount,bind,ro run && exec "$@"'
    with tempfile.TemporaryDirectory() as parent:
        run = covey.train("CartPole-v1", steps=1, out=Path(parent, "run"), quiet=True)
        message = _fails(2, script, parent, "resume", "run", "--steps", 2000)
        assert "Cannot write to run: Read-only file system" in message
        assert covey.resume(run.path, steps=2000, quiet=True).summary["steps"] >= 2000
    return message


def _fails(status: int, script: str, folder: str, *arguments: object) -> str:
    command = [*_PRIVATELY, script, "sh", *COVEY, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=180, check=False
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr[done.stderr.index("covey: ") :].strip()
