"""The owner of a run folder: it logs what workers report, saves agents, and says when to stop."""

import json
import math
import platform
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from importlib import metadata
from typing import Any, Protocol

from covey.errors import Stop
from covey.methods.method import Method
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


class Evaluator(Protocol):
    """Evaluates agents beside training."""

    def submit(self, model: Model) -> None: ...

    def results(self, wait: Callable[[], bool]) -> Iterable[tuple[int, float, float]]:
        """(step, mean, deviation) of each that is new. While `wait()`, of all that are pending."""


class _Period:
    """Comes due whenever the steps pass a multiple of `steps`."""

    def __init__(self, steps: int | None) -> None:
        self._steps, self._passed = steps, 0

    def is_due(self, step: int) -> bool:
        before, self._passed = self._passed, step // self._steps if self._steps else 0
        return self._passed > before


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
        evaluator: Evaluator | None,
    ) -> None:
        self._config, self._folder, self._method = config, folder, method
        self._listeners, self._is_interrupted, self._started = listeners, is_interrupted, started
        self._tally = Tally()
        self._logs = Logs(folder, config.run.log_info)
        self._evaluator = evaluator
        self._stop_reason: str | None = None
        self._best_score = -math.inf
        self._row_due = self._save_due = 0.0
        self._snapshots = _Period(config.run.snapshot_every)
        self._evaluations = _Period(config.run.eval_every)
        self._save_agents()

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._started

    def record(self, report: Report) -> None:
        tally, run = self._tally, self._config.run
        for offset, episode in report.episodes:
            if self._stop_reason == "target":  # the log ends with the episode that got there
                break
            tally.add_episode(episode.score, dict(zip(run.log_info, episode.info, strict=True)))
            worker = episode.env // run.envs_per_worker
            self._logs.add_episode(tally.steps + offset, self._seconds, worker, episode)
            if run.target_score is not None and tally.settled_score >= run.target_score:
                self._stop("target")
        tally.add_update(report.steps, report.metrics)

    def poll(self) -> bool:
        seconds, run = self._seconds, self._config.run
        if run.steps and self._tally.steps >= run.steps:
            self._stop("steps")
        if run.time and seconds >= run.time and self._tally.steps:
            self._stop("time")

        if self._snapshots.is_due(self._tally.steps):
            path = self._folder.snapshot(self._tally.steps)
            path.parent.mkdir(exist_ok=True)
            self._model().save(path)
        if self._evaluator and self._evaluations.is_due(self._tally.steps):
            self._evaluator.submit(self._model())
        # Once the run is stopping, the next row is `finish`'s, with the last evaluation in it.
        if seconds >= self._row_due and self._tally.has_news and not self._stop_reason:
            self._add_row(wait=False)
            if seconds >= self._save_due or self._tally.settled_score > self._best_score:
                self._save_agents()
        if self._is_interrupted():
            self._stop("interrupted")
        return self._stop_reason is not None

    def finish(self, failed: bool = False) -> dict[str, Any]:
        """Save the agent and the summary, and return the summary."""
        reason = "failed"
        try:
            with closing(self._logs):
                self._save_agents()
                if self._tally.has_news:
                    self._add_row(wait=not failed and self._stop_reason != "interrupted")
            if not failed:
                self._stop("interrupted" if self._is_interrupted() else "steps")
                reason = str(self._stop_reason)
        finally:
            summary = self._summary(reason)
            write_atomically(self._folder.summary, (json.dumps(summary, indent=2) + "\n").encode())
        return summary

    def _stop(self, reason: str) -> None:
        self._stop_reason = self._stop_reason or reason

    def _add_row(self, wait: bool) -> None:
        if self._evaluator:
            for step, mean, std in self._evaluator.results(
                lambda: wait and not self._is_interrupted()
            ):
                self._logs.add_evaluation(step, mean, std)
                self._tally.add_evaluation(step, mean)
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
            self._config.parts.blueprint,
            task.raw_spaces,
            task.atari,
            task.source.name,
            task.source.args,
            self._config.method.name,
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
