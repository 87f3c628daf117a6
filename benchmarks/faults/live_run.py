"""A run of the `covey` command, watched from outside through its processes and its folder."""

import csv
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Self

import psutil
import safetensors.torch
from harness.command import COVEY


def wait_until(condition: Callable[[], object], seconds: float = 180, nap: float = 0.02) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(nap)


def have_ended(processes: list[psutil.Process]) -> bool:
    def has_ended(process: psutil.Process) -> bool:
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(has_ended, processes))


def checkpoints(folder: Path, committed: bool = True) -> list[tuple[int, int]]:
    """(number, step) of each, oldest first."""
    found = folder.glob("checkpoints/*-step-*")
    names = [path.name for path in found if (path / "manifest.json").exists() == committed]
    return sorted((int(name.split("-")[0]), int(name.split("-")[2])) for name in names)


def saved_step(folder: Path) -> int:
    """Of the newest checkpoint, or -1."""
    return max(checkpoints(folder), default=(0, -1))[1]


def episodes(folder: Path) -> list[dict[str, str]]:
    """Without any torn last line."""
    path = folder / "episodes.csv"
    return list(csv.DictReader(path.read_text().split("\n")[:-1])) if path.exists() else []


def outcome(folder: Path) -> tuple[dict[str, bytes], list[dict[str, str]]]:
    """All that two equal runs share: the agent's bits, and every episode but for its time."""
    tensors = safetensors.torch.load_file(folder / "agent.safetensors")
    bits = {name: tensor.numpy().tobytes() for name, tensor in tensors.items()}
    return bits, [row | {"seconds": ""} for row in episodes(folder)]


def require_orderly_logs(folder: Path) -> None:
    """Of a run that has stopped cleanly."""
    summary = json.loads((folder / "summary.json").read_text())
    rows = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    assert all(a["step"] < b["step"] and a["seconds"] <= b["seconds"] for a, b in pairwise(rows))
    assert rows[-1]["step"] == summary["steps"]
    ends = [(int(row["step"]), float(row["seconds"])) for row in episodes(folder)]
    assert all(a[0] <= b[0] and a[1] <= b[1] for a, b in pairwise(ends))
    assert len(ends) == summary["episodes"]


class LiveRun:
    """One command, in a process group of its own, as a shell would start it."""

    def __init__(self, folder: Path, *arguments: object) -> None:
        self.folder, self._errors = folder, tempfile.TemporaryFile("w+")  # noqa: SIM115
        command = [*COVEY, *map(str, arguments)]
        self.process = subprocess.Popen(command, stderr=self._errors, process_group=0)
        self.supervisor = psutil.Process(self.process.pid)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        self._errors.close()

    def workers(self) -> list[psutil.Process]:
        return [child for child in self.supervisor.children() if not have_ended([child])]

    def errors(self) -> str:
        """What it printed. Call this once it has ended, since they share a file position."""
        self._errors.seek(0)
        return self._errors.read()

    def wait_until(self, condition: Callable[[], object], nap: float = 0.02) -> None:
        def holds() -> object:
            assert self.process.poll() is None, f"the run ended early:\n{self.errors()}"
            return condition()

        wait_until(holds, nap=nap)

    def wait_for_progress(self) -> None:
        """Until it has trained, and committed a checkpoint of that."""
        before = max(0, saved_step(self.folder))
        self.wait_until(lambda: saved_step(self.folder) > before)

    def finish(self, status: int = 0, seconds: float = 300) -> str:
        assert self.process.wait(seconds) == status, self.errors()
        return self.errors()
