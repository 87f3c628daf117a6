"""The owner of a run folder: it logs what workers report, saves agents, and says when to stop."""

import json
import math
import platform
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from importlib import metadata
from typing import Any

from covey.errors import Stop
from covey.methods.interfaces import Method
from covey.runs.config import Config
from covey.runs.files import write_atomically
from covey.runs.folder import RunFolder
from covey.runs.logs import Logs, Row
from covey.runs.model_file import Model
from covey.runs.tally import Tally
from covey.runtime.job import Report
from covey.version import __version__

FORMAT_VERSION = 1
_ROW_SECONDS = 2.0
_SAVE_SECONDS = 10.0


class Recorder:
    """A `Monitor`. `started` is the run's beginning, by `time.monotonic`."""

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        method: Method,
        listeners: Sequence[Callable[[Row], object]],
        is_interrupted: Callable[[], bool],
        started: float,
    ) -> None:
        self._config, self._folder, self._method = config, folder, method
        self._listeners, self._is_interrupted, self._started = listeners, is_interrupted, started
        self._tally = Tally()
        self._logs = Logs(folder)
        self._stop_reason: str | None = None
        self._best_score = -math.inf
        self._row_due = self._save_due = 0.0
        self._snapshots = 0
        self._save_agents()

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started

    def record(self, report: Report) -> None:
        tally, target = self._tally, self._config.run.target_score
        for offset, episode in report.episodes:
            if self._stop_reason == "target":  # the log ends with the episode that got there
                break
            tally.add_episode(episode.score)
            self._logs.add_episode(tally.steps + offset, self._seconds, report.worker, episode)
            if target is not None and tally.settled_score >= target:
                self._stop("target")
        tally.add_update(report.steps, report.metrics)

    def poll(self) -> bool:
        seconds, run = self._seconds, self._config.run
        if seconds >= self._row_due and self._tally.has_news:
            self._add_row()
            if seconds >= self._save_due or self._tally.settled_score > self._best_score:
                self._save_agents()
        if run.snapshot_every and self._tally.steps // run.snapshot_every > self._snapshots:
            self._snapshots = self._tally.steps // run.snapshot_every
            path = self._folder.snapshot(self._tally.steps)
            path.parent.mkdir(exist_ok=True)
            self._model().save(path)

        if self._is_interrupted():
            self._stop("interrupted")
        if run.steps and self._tally.steps >= run.steps:
            self._stop("steps")
        if run.time and seconds >= run.time and self._tally.steps:
            self._stop("time")
        return self._stop_reason is not None

    def finish(self, failed: bool = False) -> dict[str, Any]:
        """Save the agent and the summary, and return the summary."""
        reason = "failed"
        try:
            with closing(self._logs):
                self._save_agents()
                if self._tally.has_news:
                    self._add_row()
            if not failed:
                self._stop("interrupted" if self._is_interrupted() else "steps")
                reason = str(self._stop_reason)
        finally:
            summary = self._summary(reason)
            write_atomically(self._folder.summary, (json.dumps(summary, indent=2) + "\n").encode())
        return summary

    def _stop(self, reason: str) -> None:
        self._stop_reason = self._stop_reason or reason

    def _add_row(self) -> None:
        row = self._tally.take_row(self._seconds)
        self._row_due = self._seconds + _ROW_SECONDS
        self._logs.add_row(row)
        for listener in self._listeners:
            try:
                listener(dict(row))
            except Stop:
                self._stop("interrupted")

    def _save_agents(self) -> None:
        model, score = self._model(), self._tally.settled_score
        model.save(self._folder.agent())
        if score >= self._best_score:
            self._best_score = score
            model.save(self._folder.agent(best=True))
        self._save_due = self._seconds + _SAVE_SECONDS

    def _model(self) -> Model:
        task = self._config.task
        return Model(
            self._method.policy,
            task.raw_spaces,
            task.atari,
            task.source.name,
            task.source.args,
            self._config.run.method,
            self._tally.steps,
        )

    def _summary(self, stop_reason: str) -> dict[str, Any]:
        config, tally = self._config, self._tally
        packages = ["torch", "gymnasium", "numpy", *["ale-py", "numba"] * bool(config.task.atari)]
        return {
            "format_version": FORMAT_VERSION,
            "env": config.task.source.name,
            "method": config.run.method,
            "seed": config.seed,
            "workers": config.workers,
            "steps": tally.steps,
            "seconds": round(self._seconds, 3),
            "episodes": tally.episodes,
            "score": tally.score,
            "restarts": 0,
            "stop_reason": stop_reason,
            "versions": {"covey": __version__, "python": platform.python_version()}
            | {name: metadata.version(name) for name in packages},
        }
