"""The layout of a run folder."""

import itertools
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

import filelock

from covey.errors import InputError, RunFailed
from covey.utils.disk import path_of
from covey.utils.terminal import shell_word

CHECKPOINT_NAME = re.compile(r"[0-9]+-step-[0-9]+")
EPISODE_COLUMNS = ("step", "seconds", "worker", "env", "return", "length", "truncated")
SCORE_EPISODES = 20
"""The logged score is the mean of this many."""
_LOCK = ".lock"


class RunFolder:
    """While it is held open, its paths lead to it wherever it has been moved."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._held: int | None = None

    @property
    def path(self) -> Path:
        if self._held is None or _is_same(self._held, self._path):
            return self._path
        with suppress(OSError):
            if _is_same(self._held, moved := path_of(self._held)):
                self._path = moved
                return moved
        raise FolderGone(f"The folder {self._path} was removed while in use, so the run stops.")

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.jsonl"

    @property
    def episodes(self) -> Path:
        return self.path / "episodes.csv"

    @property
    def evaluations(self) -> Path:
        return self.path / "evaluations.csv"

    @property
    def summary(self) -> Path:
        return self.path / "summary.json"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def segments(self) -> Path:
        return self.path / "replay"

    @property
    def incidents(self) -> Path:
        return self.path / "incidents.log"

    @property
    def origin(self) -> Path:
        return self.path / "origin.json"

    @property
    def snapshots(self) -> Path:
        return self.path / "snapshots"

    @property
    def seeds(self) -> Path:
        """In a folder that holds a run for each of several seeds."""
        return self.path / "seeds.json"

    @property
    def shell_name(self) -> str:
        """The path, as a command that we print must have it."""
        return shell_word(self.path.as_posix())

    @property
    def resume_command(self) -> str:
        """What finishes this run, and any other seeds of its set."""
        parent = RunFolder(self.path.parent)
        is_of_a_set = self.path.name.startswith("seed-") and parent.seeds.exists()
        return f"covey resume {(parent if is_of_a_set else self).shell_name}"

    @property
    def has_begun(self) -> bool:
        """A run's first act is a checkpoint, so one that has left anything else can be resumed."""
        return any(self.checkpoints.glob("*/manifest.json"))

    def of_seed(self, seed: int) -> "RunFolder":
        return RunFolder(self.path / f"seed-{seed}")

    def agent(self, best: bool = False) -> Path:
        return self.path / ("best.safetensors" if best else "agent.safetensors")

    def snapshot(self, step: int) -> Path:
        return self.snapshots / f"agent-{step}.safetensors"

    def require_run(self) -> None:
        if any(path.exists() for path in (self.metrics, self.config, self.checkpoints)):
            return
        cure = "Give the folder that `covey train` wrote."
        if inner := sorted(self.path.glob(f"*/{self.config.name}")):
            cure = f"Give one of the runs inside it, such as {inner[0].parent}."
        elif self.path.is_file():
            cure += " To start a new run from a model file, use `covey train --init-from`."
        raise InputError(f"There is no run at {self.path}, so no checkpoint to resume. {cure}")

    @contextmanager
    def held(self) -> Iterator["RunFolder"]:
        with ExitStack() as stack:
            with suppress(PermissionError):  # Windows, where it cannot be moved anyway
                self._held = os.open(self.path, os.O_RDONLY)
                stack.callback(self._let_go)
            yield self

    @contextmanager
    def locked(self, patience: float = 0) -> Iterator["RunFolder"]:
        """The lock is the operating system's, so it goes with the process, however that ends."""
        with ExitStack() as stack:
            try:
                stack.enter_context(filelock.FileLock(self.path / _LOCK, timeout=patience))
                # The lock's own file may be there already, and writable in a folder that is not.
                tempfile.TemporaryFile(dir=self.path).close()
            except filelock.Timeout:
                raise FolderTaken(
                    f"{self.path} is in use by another covey process.", "Stop that one first."
                ) from None
            except OSError as error:
                raise InputError(
                    f"Cannot write to {self.path}: {error.strerror}.",
                    "Make it writable, or copy it to where it can be.",
                ) from None
            yield stack.enter_context(self.held())

    def require_unused(self) -> None:
        """It may hold the user's files, unless a run would write one of those names."""
        if self.has_begun:
            raise FolderTaken(
                f"{self.path} already holds a run, and a run is never overwritten.",
                f"Choose another --out, or continue it with: {self.resume_command}",
            )
        files = [self.config, self.metrics, self.episodes, self.evaluations, self.summary]
        files += [self.agent(), self.agent(best=True), self.incidents, self.origin, self.seeds]
        taken = list(filter(os.path.lexists, files))
        taken += [lock for lock in [self.path / _LOCK] if lock.exists() and lock.stat().st_size]
        for inner in (self.tensorboard, self.segments, self.snapshots, self.checkpoints):
            entries = inner.iterdir() if inner.is_dir() else filter(os.path.lexists, [inner])
            taken += (entry for entry in entries if not CHECKPOINT_NAME.fullmatch(entry.name))
        if taken:
            raise FolderTaken(
                f"{taken[0]} is in the way: a run writes there, and covey replaces nothing that "
                "is not its own.",
                "Move it, or choose another --out.",
            )

    @contextmanager
    def claimed(self) -> Iterator["RunFolder"]:
        """Make this folder a run's own. Of two runs that try at once, one is refused."""
        self.require_unused()
        self.make()
        with self.locked():
            self.require_unused()
            yield self

    def make(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot make the run folder {self.path}: {error.strerror}.",
                "Choose another --out.",
            ) from None

    def remove_if_empty(self) -> None:
        with suppress(OSError):
            (self.path / _LOCK).unlink(missing_ok=True)
            self.path.rmdir()

    def _let_go(self) -> None:
        with suppress(FolderGone):
            self._path = self.path
        held, self._held = self._held, None
        assert held is not None
        os.close(held)


class FolderTaken(InputError):
    """The folder belongs to another run, or to the user."""


class FolderGone(RunFailed):
    """It was deleted, or moved to another disk."""


def _is_same(descriptor: int, path: Path) -> bool:
    with suppress(OSError):
        return os.path.samestat(os.fstat(descriptor), path.stat())
    return False


def new_folder_names(env_name: str, kind: str) -> Iterator[Path]:
    """Paths under runs/ to try in turn, named for the environment, the kind of run and the time."""
    label = re.sub(r"[^\w-]+", "-", env_name.rpartition(":")[2]).strip("-")[:60]
    stem = f"{label}-{kind}-{datetime.now():%Y%m%d-%H%M%S}"
    yield Path("runs") / stem
    yield from (Path("runs") / f"{stem}-{number}" for number in itertools.count(2))


def claim_new_folder(env_name: str, method: str, stack: ExitStack) -> RunFolder:
    names = new_folder_names(env_name, re.sub(r"[^\w-]", "", method.rpartition(":")[2])[:60])
    while True:
        with suppress(FolderTaken):
            return stack.enter_context(RunFolder(next(names)).claimed())
