"""One trial, as its own process sees it: train, ask at each rung whether to go on, evaluate."""

import math
import queue
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from covey.config.settings import RunSettings
from covey.errors import InputError, RunFailed, Stop
from covey.inference.evaluation import evaluate
from covey.runtime.process.channel import Channel
from covey.runtime.process.launch import ChildProcess, Event
from covey.storage.config_file import ConfigFile
from covey.storage.folder import RunFolder
from covey.storage.logs import Row
from covey.trainer.training import launch
from covey.utils.settings import build

Key = TypeVar("Key")

RUNGS = 10
"""Trials are compared at each such share of the budget."""


class Progress(NamedTuple):
    """The answer is whether to go on."""

    rung: int
    score: float


class Result(NamedTuple):
    value: float
    mean_score: float
    """Over all of training. It breaks ties in favour of the quicker learner."""
    words: str

    @classmethod
    def mean_of(cls, results: Sequence["Result"]) -> "Result":
        values, scores, words = zip(*results, strict=True)
        return cls(statistics.fmean(values), statistics.fmean(scores), "; ".join(words))


class Failed(NamedTuple):
    reason: str


@dataclass(frozen=True)
class Trial:
    env: str
    env_args: Mapping[str, Any]
    settings: Mapping[str, Any]
    folders: Mapping[int, Path]
    """For each seed."""
    is_confirmation: bool = False
    """It is then never pruned, and is evaluated on other episodes than the trials were."""

    def start(self, key: Key, events: queue.SimpleQueue[tuple[Key, Event]]) -> ChildProcess:
        """It watches its own workers for hangs."""
        return ChildProcess(self, lambda event: events.put((key, event)), timeout=math.inf)

    def __call__(self, channel: Channel) -> None:
        results = []
        try:
            for turn, (seed, folder) in enumerate(self.folders.items()):
                rungs = _Rungs(None if self.is_confirmation else channel, folder, turn)
                if (result := self._train(seed, folder, rungs)) is None:
                    return
                results.append(result)
            channel.send([Result.mean_of(results)])
        except (InputError, RunFailed) as error:
            channel.send([Failed(str(error))])

    def _train(self, seed: int, folder: Path, rungs: "_Rungs") -> Result | None:
        settings = {**self.settings, "seed": seed}
        request = self.env, self.env_args, settings, None, folder
        # One searched setting may leave another with no effect.
        run = launch(*request, callback=rungs, quiet=True, inherited=settings)
        summary, limits = run.summary, rungs.limits
        if summary["stop_reason"] == "interrupted":
            return None
        target = math.inf if limits.target_score is None else limits.target_score
        if summary["stop_reason"] == "target":  # above any that fell short, and more if sooner
            left = max(0, 1 - _share(limits, summary["steps"], summary["seconds"]))
            value = target + max(1, abs(target)) * left
            words = f"reached the target at step {summary['steps']:,}"
        else:
            score = evaluate(run.agent, limits.eval_episodes, seed * self.is_confirmation).mean
            value, words = min(score, target), f"scored {score:,.2f}"
        return Result(value, statistics.fmean(rungs.scores or [value]), words)


class _Rungs:
    """A training callback."""

    def __init__(self, channel: Channel | None, folder: Path, turn: int) -> None:
        self._channel, self._config, self._first = channel, RunFolder(folder).config, turn * RUNGS
        self._passed = 0
        self.scores: list[float] = []

    @property
    def limits(self) -> RunSettings:
        return build(RunSettings, ConfigFile.read(self._config).settings)

    def __call__(self, row: Row) -> None:
        if (score := row["score"]) is None:
            return
        self.scores.append(score)
        reached = int(RUNGS * _share(self.limits, row["step"] or 0, row["seconds"] or 0))
        if self._channel and self._passed < reached < RUNGS:
            self._passed = reached
            self._channel.send([Progress(self._first + reached, score)])
            if not self._channel.receive():
                raise Stop


def _share(limits: RunSettings, steps: float, seconds: float) -> float:
    return max(steps / (limits.steps or float("inf")), seconds / (limits.time or float("inf")))
