"""The append-only files of a run: metrics, episodes and TensorBoard events."""

import csv
import json
from collections.abc import Mapping
from typing import TypeAlias

from tensorboardX import SummaryWriter

from covey.envs.interfaces import Episode
from covey.runs.folder import RunFolder

Row: TypeAlias = Mapping[str, float | None]
"""One line of metrics.jsonl."""


class Logs:
    def __init__(self, folder: RunFolder) -> None:
        self._metrics = folder.metrics.open("a", encoding="utf-8")
        self._episodes = folder.episodes.open("a", encoding="utf-8", newline="")
        self._table = csv.writer(self._episodes, lineterminator="\n")
        self._table.writerow(["step", "seconds", "worker", "env", "return", "length", "truncated"])
        # Absolute, since tensorboardX takes a path that begins "s3:" or "gs:" for a bucket.
        self._events = SummaryWriter(str(folder.tensorboard.absolute()), flush_secs=2)

    def add_episode(self, step: int, seconds: float, worker: int, episode: Episode) -> None:
        env, score, length, truncated = episode
        self._table.writerow([step, round(seconds, 3), worker, env, score, length, int(truncated)])

    def add_row(self, row: Row) -> None:
        self._episodes.flush()
        self._metrics.write(json.dumps(row, allow_nan=False) + "\n")
        self._metrics.flush()
        for name, value in row.items():
            if name != "step" and value is not None:
                self._events.add_scalar(name, value, row["step"])

    def close(self) -> None:
        self._events.close()
        self._episodes.close()
        self._metrics.close()
