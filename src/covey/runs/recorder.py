"""Logging what workers report, saving agents, and saying when to stop."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from covey.errors import Stop
from covey.methods.method import Method
from covey.runs.checkpoints import Checkpoint
from covey.runs.config import Config
from covey.runs.folder import RunFolder
from covey.runs.logs import Logs, Row
from covey.runs.model_file import Model, saved_score
from covey.runs.tally import Tally
from covey.runtime.job import Report

_ROW_SECONDS = 2.0
_SAVE_SECONDS = 10.0
_SAVING_SHARE = 0.05  # of the time, at most: nec's agents can be large


class Evaluator(Protocol):
    """Evaluates agents beside training."""

    def submit(self, model: Model) -> None: ...

    def results(self, wait: Callable[[], bool]) -> Iterable[tuple[int, float, float]]:
        """(step, mean, deviation) of each that is new. While `wait()`, of all that are pending."""


class _Period:
    """Comes due whenever the steps pass a multiple of `steps`."""

    def __init__(self, steps: int | None, first_step: int) -> None:
        self._steps, self._passed = steps, first_step // steps if steps else 0

    def is_due(self, step: int) -> bool:
        before, self._passed = self._passed, step // self._steps if self._steps else 0
        return self._passed > before


class Recorder:
    """Goes on from `origin`. `started` is the run's beginning, by `time.monotonic`."""

    def __init__(
        self,
        config: Config,
        folder: RunFolder,
        method: Method,
        origin: Checkpoint,
        listeners: Sequence[Callable[[Row], object]],
        is_interrupted: Callable[[], bool],
        started: float,
        evaluator: Evaluator | None,
    ) -> None:
        self._config, self._folder, self._method = config, folder, method
        self._listeners, self._is_interrupted, self._started = listeners, is_interrupted, started
        self.tally = Tally(origin)
        self._first_step = origin.step
        self.logs = Logs(folder, config.run.log_info, origin.log_sizes)
        self._evaluator = evaluator
        self._stop_reason: str | None = None
        self._best_score = saved_score(folder.agent(best=True))  # which may be newer than `origin`
        self._row_due = self._save_due = self._save_allowed = 0.0
        self._snapshots = _Period(config.run.snapshot_every, origin.step)
        self._evaluations = _Period(config.run.eval_every, origin.step)
        run = config.run
        if run.time and origin.seconds >= run.time and origin.step:
            self._stop("time")
        if run.target_score is not None and self.tally.settled_score >= run.target_score:
            self._stop_reason = "target"

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def record(self, report: Report) -> None:
        tally, run = self.tally, self._config.run
        for offset, episode in report.episodes:
            if self._stop_reason == "target":  # the log ends with the episode that got there
                break
            info = dict(zip(run.log_info, episode.info, strict=True))
            tally.add_episode(episode.score, info, self._method.is_scored(episode.env))
            worker = episode.env // run.envs_per_worker
            self.logs.add_episode(tally.steps + offset, self.seconds, worker, episode)
            if run.target_score is not None and tally.settled_score >= run.target_score:
                self._stop("target")
        tally.add_update(report.steps, report.metrics)

    def poll(self) -> bool:
        seconds, run = self.seconds, self._config.run
        if run.steps and self.tally.steps >= run.steps:
            self._stop("steps")
        if run.time and seconds >= run.time and self.tally.steps > self._first_step:
            self._stop("time")

        if self._snapshots.is_due(self.tally.steps):
            self._model().save(self._folder.snapshot(self.tally.steps))
        if self._evaluator and self._evaluations.is_due(self.tally.steps):
            self._evaluator.submit(self._model())
        # Once the run is stopping, the next row is `finish`'s, with the last evaluation in it.
        if seconds >= self._row_due and self.tally.has_news and not self._stop_reason:
            self._add_row(wait=False)
            is_due = seconds >= self._save_due or self.tally.settled_score > self._best_score
            if is_due and seconds >= self._save_allowed:
                self.save_agents()
        if self._is_interrupted():
            self._stop("interrupted")
        return self._stop_reason is not None

    def finish(self, wait: bool) -> str:
        """Write the last row, and return why the run stopped. `wait` is for the evaluator."""
        if self.tally.has_news:
            self._add_row(wait and self._stop_reason != "interrupted")
        return self._stop_reason or ("interrupted" if self._is_interrupted() else "steps")

    def _stop(self, reason: str) -> None:
        self._stop_reason = self._stop_reason or reason

    def _add_row(self, wait: bool) -> None:
        if self._evaluator:
            for step, mean, std in self._evaluator.results(
                lambda: wait and not self._is_interrupted()
            ):
                self.logs.add_evaluation(step, mean, std)
                self.tally.add_evaluation(step, mean)
        row = self.tally.take_row(self.seconds)
        self._row_due = self.seconds + _ROW_SECONDS
        self.logs.add_row(row)
        for listener in self._listeners:
            try:
                listener(dict(row))
            except Stop:
                self._stop("interrupted")

    def save_agents(self) -> None:
        started, model, score = self.seconds, self._model(), self.tally.settled_score
        model.save(self._folder.agent())
        if score >= self._best_score:
            self._best_score = score
            model.save(self._folder.agent(best=True))
        self._save_due = self.seconds + _SAVE_SECONDS
        self._save_allowed = started + (self.seconds - started) / _SAVING_SHARE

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
            self.tally.steps,
            self.tally.settled_score,
            task.is_masked,
        )
