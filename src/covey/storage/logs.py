"""The append-only files of a run: metrics, episodes, evaluations and TensorBoard events."""

import csv
import json
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.summary import scalar

from covey.envs.interfaces import Episode
from covey.storage.files import as_cell, writing
from covey.storage.folder import EPISODE_COLUMNS, RunFolder
from covey.utils.disk import patiently, sync_file

Row: TypeAlias = Mapping[str, float | None]
"""One line of metrics.jsonl."""


_EVALUATIONS_HEADER = "step,mean,std\n"
_OWN_EVENTS = re.compile(r"events\.out\.tfevents\..*\.[0-9]{19}")


def curves_in(row: Row) -> dict[str, float]:
    """The numbers to plot at its step. An evaluation has a step of its own."""
    apart = ("seed", "step", "eval_step", "eval_score")
    return {name: value for name, value in row.items() if name not in apart and value is not None}


def has_own_evaluations(folder: RunFolder) -> bool:
    """Whether any evaluations.csv is covey's. A user may add one to a run that had none."""
    with suppress(FileNotFoundError), folder.evaluations.open("rb") as file:
        return _EVALUATIONS_HEADER.encode().startswith(file.read(len(_EVALUATIONS_HEADER)))
    return True


class Logs:
    """Opens the logs, cut back to the `sizes` that they had at a checkpoint."""

    def __init__(
        self, folder: RunFolder, log_info: Sequence[str], sizes: Mapping[str, int]
    ) -> None:
        self._folder = folder
        with writing(folder.path):
            for name, path in self._files().items():
                _trim(path, sizes.get(name, 0), keep_empty=path == folder.metrics)
            self._metrics = folder.metrics.open("a", encoding="utf-8", newline="")
            self._episodes = folder.episodes.open("a", encoding="utf-8", newline="")
            self._table = csv.writer(self._episodes, lineterminator="\n")
            if self._episodes.tell() == 0:
                self._table.writerow([*EPISODE_COLUMNS, *map(as_cell, log_info)])
            folder.tensorboard.mkdir(exist_ok=True)
            # Not SummaryWriter, whose thread dies of a full disk and leaves its callers waiting.
            # Absolute, since tensorboardX takes a path that begins "s3:" or "gs:" for a bucket.
            prefix = str(folder.tensorboard.absolute() / "events")
            self._events = EventsWriter(prefix, f".{time.time_ns()}")

    def add_episodes(
        self,
        step: int,
        seconds: float,
        envs_per_worker: int,
        episodes: Sequence[tuple[int, Episode]],
    ) -> None:
        """Each comes with the steps after `step` at which it ended."""
        seconds = round(seconds, 3)
        rows = (
            (
                step + offset,
                seconds,
                env // envs_per_worker,
                env,
                score,
                length,
                int(truncated),
                *map(as_cell, info),
            )
            for offset, (env, score, length, truncated, info) in episodes
        )
        with writing(self._folder.episodes):
            self._table.writerows(rows)

    def add_evaluation(self, step: int, mean: float, std: float) -> None:
        path = self._folder.evaluations
        header = "" if path.exists() else _EVALUATIONS_HEADER
        with writing(path), path.open("a", encoding="utf-8", newline="") as file:
            file.write(f"{header}{step},{mean},{std}\n")
        self._add_scalars({"eval_score": mean}, step)

    def add_row(self, row: Row) -> None:
        with writing(self._folder.episodes):
            self._episodes.flush()
        with writing(self._folder.metrics):
            self._metrics.write(json.dumps(row, allow_nan=False) + "\n")
            self._metrics.flush()
        self._add_scalars(curves_in(row), int(row["step"] or 0))

    def sizes(self) -> dict[str, int]:
        """Put everything on the disk, and return how long each file is."""
        with writing(self._folder.episodes):
            self._episodes.flush()
        self._add_scalars({}, 0)
        sizes = {}
        for name, path in self._files().items():
            with writing(path), path.open("ab") as file:
                sync_file(file.fileno())
                sizes[name] = file.tell()
        return sizes

    def close(self) -> None:
        for log in (self._events, self._episodes, self._metrics):
            with suppress(OSError):  # all that matters was flushed, or its failure reported
                log.close()

    def _add_scalars(self, values: Mapping[str, float], step: int) -> None:
        with writing(self._folder.tensorboard):
            for name, value in values.items():
                event = Event(wall_time=time.time(), step=step, summary=scalar(name, value))
                self._events.write_event(event)
            self._events.flush()

    def _files(self) -> dict[str, Path]:
        folder = self._folder
        paths = [
            folder.metrics,
            folder.episodes,
            *[folder.evaluations] * has_own_evaluations(folder),
        ]
        paths += (
            events for events in folder.tensorboard.glob("*") if _OWN_EVENTS.fullmatch(events.name)
        )
        return {path.relative_to(folder.path).as_posix(): path for path in paths if path.exists()}


def _trim(path: Path, size: int, keep_empty: bool) -> None:
    if path.stat().st_size < size:  # something else has cut it, perhaps in mid-line
        is_text = path.suffix in (".csv", ".jsonl")
        size = path.read_bytes().rfind(b"\n") + 1 if is_text else path.stat().st_size
    if size or keep_empty:
        os.truncate(path, size)
    else:
        patiently(path.unlink)
