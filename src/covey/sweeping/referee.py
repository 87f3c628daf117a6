"""Running trials side by side, stopping the weak ones, and keeping the best settings."""

import math
import queue
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from covey.errors import RunFailed
from covey.runs.config_file import ConfigFile
from covey.runs.files import write_atomically
from covey.runs.folder import RunFolder
from covey.runtime.process import ChildProcess, Ended, Event
from covey.settings import as_typed
from covey.sweeping.space import Dimension
from covey.sweeping.study import best_of, judged
from covey.sweeping.trial import Failed, Progress, Result, Trial

_MOST_FIRST_FAILURES = 3
_OF_THE_TRIAL = ("seed", "time", "target_score")  # kept, they would cut a longer --steps short


@dataclass(frozen=True)
class Sweep:
    env: str
    env_args: Mapping[str, Any]
    given: Mapping[str, Any]
    """Settings that all trials share."""
    beneath: Mapping[str, Any]
    """Those of a config file. They may be searched, as defaults are."""
    search: Mapping[str, str]
    seeds: Sequence[int]
    """Each trial is judged on them all. If there are none, the sweep draws one."""


@dataclass
class Referee:
    request: Sweep
    settings: Mapping[str, Any]
    space: Mapping[str, Dimension]
    study: optuna.Study
    out: Path
    say: Callable[[str], None]
    _running: dict[int, tuple[optuna.Trial, ChildProcess]] = field(default_factory=dict)
    _events: queue.SimpleQueue[tuple[int, Event]] = field(default_factory=queue.SimpleQueue)
    _verdicts: dict[int, Result | Failed | Progress] = field(default_factory=dict)
    """A `Progress` is where the trial was pruned."""

    def run(self, trials: int, jobs: int) -> Path:
        try:
            while (wanted := trials - len(judged(self.study))) > 0:
                while len(self._running) < min(jobs, wanted):
                    self._start()
                self._hear(*self._events.get())
        finally:
            for _, process in self._running.values():
                process.close()
            if best := self._write_best():
                outcome, settings = best.user_attrs["outcome"], self._describe(best)
                self.say(f"Best: trial {best.number}, which {outcome}, with {settings}")
        if best is None:
            raise self._all_failed()
        return self.out / "best.toml"

    def _start(self) -> None:
        trial = self.study.ask({name: each.distribution for name, each in self.space.items()})
        settings = {**self.settings, **self._values(trial.params)}
        task = Trial(self.request.env, self.request.env_args, settings, self._folders(trial.number))

        def deliver(event: Event) -> None:
            self._events.put((trial.number, event))

        # The trial watches its own workers for hangs.
        self._running[trial.number] = trial, ChildProcess(task, deliver, timeout=math.inf)

    def _hear(self, number: int, event: Event) -> None:
        trial, process = self._running[number]
        match event:
            case [Progress(rung, score) as progress]:
                trial.report(score, rung)
                if is_pruned := trial.should_prune():
                    self._verdicts[number] = progress
                process.tell(not is_pruned)
            case [Result() | Failed() as verdict]:
                self._verdicts[number] = verdict
            case Ended(problem):
                self._running.pop(number)[1].close()
                self._judge(
                    trial, self._verdicts.pop(number, Failed(f"It {problem or 'was stopped.'}"))
                )

    def _judge(self, trial: optuna.Trial, verdict: Result | Failed | Progress) -> None:
        match verdict:
            case Result(value, mean_score, outcome):
                trial.set_user_attr("outcome", outcome)
                trial.set_user_attr("mean_score", mean_score)
                frozen = self.study.tell(trial, value)
                self._write_best()
            case Progress(_, score):
                frozen = self.study.tell(trial, state=TrialState.PRUNED)
                outcome = f"pruned at a score of {score:,.2f}"
            case Failed(reason):
                trial.set_user_attr("failure", reason)
                frozen = self.study.tell(trial, state=TrialState.FAIL)
                outcome = f"failed ({reason.strip().splitlines()[0]})"
        self.say(f"Trial {trial.number}: {outcome}, with {self._describe(frozen)}")
        done = judged(self.study)
        if [each.state for each in done] == [TrialState.FAIL] * _MOST_FIRST_FAILURES:
            raise self._all_failed()

    def _all_failed(self) -> RunFailed:
        reasons = [each.user_attrs.get("failure", "") for each in judged(self.study)]
        return RunFailed(f"No trial has finished. The last to fail said:\n{reasons[-1]}")

    def _write_best(self) -> FrozenTrial | None:
        """Its run's own config, so that every setting is pinned."""
        if best := best_of(self.study):
            first, *_ = self._folders(best.number).values()
            file = ConfigFile.read(RunFolder(first).config)
            settings = {
                name: each for name, each in file.settings.items() if name not in _OF_THE_TRIAL
            }
            text = replace(file, settings=settings).to_text()
            write_atomically(self.out / "best.toml", text.encode())
        return best

    def _folders(self, number: int) -> dict[int, Path]:
        folder = self.out / f"trial-{number}"
        seeds = self.request.seeds or [self.study.user_attrs["covey"]["seed"]]
        return {seed: folder / f"seed-{seed}" if seeds[1:] else folder for seed in seeds}

    def _values(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self.space[name].value_of(each) for name, each in parameters.items()}

    def _describe(self, trial: FrozenTrial) -> str:
        return " ".join(f"{k}={as_typed(v)}" for k, v in self._values(trial.params).items())
