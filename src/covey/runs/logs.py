"""The append-only files of a run: metrics, episodes and TensorBoard events."""

import csv
import json
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from tensorboardX import SummaryWriter

from covey.envs.interfaces import Episode
from covey.runs.folder import RunFolder
from covey.runs.settings import EPISODE_COLUMNS

Row: TypeAlias = Mapping[str, float | None]
"""One line of metrics.jsonl."""


class Logs:
    def __init__(self, folder: RunFolder, log_info: Sequence[str]) -> None:
        self._metrics = folder.metrics.open("a", encoding="utf-8")
        self._episodes = folder.episodes.open("a", encoding="utf-8", newline="")
        self._table = csv.writer(self._episodes, lineterminator="\n")
        self._table.writerow([*EPISODE_COLUMNS, *map(_cell, log_info)])
        self._evaluations = folder.evaluations
        # Absolute, since tensorboardX takes a path that begins "s3:" or "gs:" for a bucket.
        self._events = SummaryWriter(str(folder.tensorboard.absolute()), flush_secs=2)

    def add_episode(self, step: int, seconds: float, worker: int, episode: Episode) -> None:
        env, score, length, truncated, info = episode
        facts = [step, round(seconds, 3), worker, env, score, length, int(truncated)]
        self._table.writerow([*facts, *map(_cell, info)])

    def add_evaluation(self, step: int, mean: float, std: float) -> None:
        header = "" if self._evaluations.exists() else "step,mean,std\n"
        with self._evaluations.open("a", encoding="utf-8", newline="") as file:
            file.write(f"{header}{step},{mean},{std}\n")
        self._events.add_scalar("eval_score", mean, step)

    def add_row(self, row: Row) -> None:
        self._episodes.flush()
        self._metrics.write(json.dumps(row, allow_nan=False) + "\n")
        self._metrics.flush()
        for name, value in row.items():
            if name not in ("step", "eval_step", "eval_score") and value is not None:
                self._events.add_scalar(name, value, row["step"])

    def close(self) -> None:
        self._events.close()
        self._episodes.close()
        self._metrics.close()


def _cell(value: float | str | None) -> float | str | None:
    """The user's text on one line, and never a formula to a spreadsheet."""
    if not isinstance(value, str):
        return value
    text = " ".join(value.split()).encode(errors="replace").decode()
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
