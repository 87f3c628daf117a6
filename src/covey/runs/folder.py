"""The layout of a run folder."""

import itertools
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import filelock

from covey.errors import InputError


@dataclass(frozen=True)
class RunFolder:
    path: Path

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
    def evaluating(self) -> Path:
        """Agents on their way to the evaluator."""
        return self.path / ".evaluating"

    @property
    def shell_name(self) -> str:
        """The path, as a command that we print must have it."""
        return shlex.quote(self.path.as_posix())

    def agent(self, best: bool = False) -> Path:
        return self.path / ("best.safetensors" if best else "agent.safetensors")

    def snapshot(self, step: int) -> Path:
        return self.path / "snapshots" / f"agent-{step}.safetensors"

    def require_run(self) -> None:
        if any(each.exists() for each in (self.metrics, self.config, self.checkpoints)):
            return
        cure = "Give the folder that `covey train` wrote."
        if inner := sorted(self.path.glob(f"*/{self.config.name}")):
            cure = f"Give one of the runs inside it, such as {inner[0].parent}."
        elif self.path.is_file():
            cure += " To start a new run from a model file, use `covey train --init-from`."
        raise InputError(f"There is no run at {self.path}, so no checkpoint to resume. {cure}")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The lock is the operating system's, so it goes with the process, however that ends."""
        with ExitStack() as stack:
            try:
                stack.enter_context(filelock.FileLock(self.path / ".lock", blocking=False))
                # The lock's own file may be there already, and writable in a folder that is not.
                tempfile.TemporaryFile(dir=self.path).close()
            except filelock.Timeout:
                raise InputError(
                    f"{self.path} is in use by another covey process. Stop that one first."
                ) from None
            except OSError as error:
                raise InputError(
                    f"Cannot write to {self.path}: {error.strerror}. "
                    "Make it writable, or copy it to where it can be."
                ) from None
            yield

    def require_unused(self) -> None:
        ours = (
            self.config,
            self.metrics,
            self.episodes,
            self.summary,
            self.agent(),
            self.agent(True),
            self.checkpoints,
        )
        for file in ours:
            if file.exists():
                raise self._taken(file)

    def claim(self) -> None:
        """Make this folder a run's own. Of two runs that try at once, one is refused."""
        try:
            self.require_unused()
            self.path.mkdir(parents=True, exist_ok=True)
            self.metrics.touch(exist_ok=False)
        except OSError as error:
            if isinstance(error, FileExistsError) and self.path.is_dir():
                raise self._taken(self.metrics) from None
            raise InputError(
                f"Cannot make the run folder {self.path}: {error.strerror}. Choose another --out."
            ) from None

    def _taken(self, evidence: Path) -> InputError:
        return FolderTaken(
            f"{self.path} already holds a run ({evidence.name}), and a run is never overwritten. "
            f"Choose another --out, or continue it with: covey resume {self.shell_name}"
        )


class FolderTaken(InputError):
    """The folder belongs to another run."""


def new_folder_names(env_name: str, kind: str) -> Iterator[Path]:
    """Paths under runs/ to try in turn, named for the environment, the kind of run and the time."""
    label = re.sub(r"[^\w-]+", "-", env_name.rpartition(":")[2]).strip("-")[:60]
    stem = f"{label}-{kind}-{datetime.now():%Y%m%d-%H%M%S}"
    yield Path("runs") / stem
    yield from (Path("runs") / f"{stem}-{number}" for number in itertools.count(2))


def claim_new_folder(env_name: str, method: str) -> RunFolder:
    names = new_folder_names(env_name, re.sub(r"[^\w-]", "", method.rpartition(":")[2])[:60])
    while True:
        with suppress(FolderTaken):
            folder = RunFolder(next(names))
            folder.claim()
            return folder
