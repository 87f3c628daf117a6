"""Running trials side by side, stopping the weak ones, and keeping the best settings."""

import queue
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from covey.config.layers import overlay
from covey.errors import RunFailed
from covey.runtime.process.launch import ChildProcess, Ended, Event
from covey.storage.config_file import ConfigFile
from covey.storage.files import unused_name, write_atomically
from covey.storage.folder import RunFolder
from covey.tools.sweep.confirmation import DEFAULTS, LEADERS, SEEDS, Standing, race
from covey.tools.sweep.space import Dimension
from covey.tools.sweep.study import judged, ranked
from covey.tools.sweep.trial import Failed, Progress, Result, Trial
from covey.utils.settings import as_typed

_MOST_FIRST_FAILURES = 3
_OF_THE_TRIAL = ("seed", "cluster", "time", "target_score")  # limits would cut a longer run short


@dataclass(frozen=True)
class Sweep:
    env: str
    env_args: Mapping[str, Any]
    given: Mapping[str, Any]
    """Settings that all trials share."""
    beneath: Mapping[str, Any]
    """Those of a config file. They may be searched, as defaults are."""
    inherited: Collection[str]
    search: Mapping[str, str]
    seeds: Sequence[int]
    """Each trial is judged on them all. If there are none, the sweep draws one."""


@dataclass
class TrialScheduler:
    request: Sweep
    settings: Mapping[str, Any]
    space: Mapping[str, Dimension]
    defaults: Mapping[str, Any]
    """The parameters that stand for them, where the space has any."""
    study: optuna.Study
    folder: RunFolder
    say: Callable[[str], None]
    _running: dict[int, tuple[optuna.Trial, ChildProcess]] = field(default_factory=dict)
    _events: queue.SimpleQueue[tuple[int, Event]] = field(default_factory=queue.SimpleQueue)
    _verdicts: dict[int, Result | Failed | Progress] = field(default_factory=dict)
    """A `Progress` is where the trial was pruned."""

    def __post_init__(self) -> None:
        self._first_path = self.folder.path

    @property
    def out(self) -> Path:
        """Optuna opens its journal by name, so a sweep cannot follow its folder as a run does."""
        if self.folder.path != self._first_path:
            raise RunFailed(
                f"The sweep's folder was moved, so it stops. To go on, repeat the command with "
                f"--out {self.folder.shell_name}"
            )
        return self._first_path

    def run(self, trials: int, jobs: int) -> Path:
        try:
            while (wanted := trials - len(judged(self.study))) > 0:
                while len(self._running) < min(jobs, wanted):
                    self._start()
                event = self._events.get()
                _ = self.out  # before the journal is touched
                self._hear(*event)
        finally:
            for _, process in self._running.values():
                process.close()
        if not (leaders := ranked(self.study)[:LEADERS]):
            raise self._all_failed()
        self._confirm(leaders, jobs)
        return self.out / "best.toml"

    def _confirm(self, leaders: Sequence[FrozenTrial], jobs: int) -> None:
        rivals: dict[str, dict[str, Any]] = {
            f"trial-{leader.number}": leader.params
            for leader in leaders
            if leader.params != self.defaults
        }
        if not rivals:
            self._write_best(self._first_run_of(leaders[0]))
            self.say("Only the defaults have been tried.")
            return
        count = len(judged(self.study))
        if not (standings := self.study.user_attrs.get(f"confirmation-{count}")):
            self.say(f"Confirming {', '.join(rivals)} and the defaults on {SEEDS} fresh seeds.")
            first = max(self._seeds()) + 1 + SEEDS * count
            out = unused_name(self.out / f"confirmation-{count}")
            runners: dict[str, dict[str, Any]] = {**rivals, DEFAULTS: {}}
            entries = {
                name: self._trial(parameters, range(first, first + SEEDS), out / name, True)
                for name, parameters in runners.items()
            }
            if not (standings := race(entries, jobs, self.out, self.say)):
                raise RunFailed("No settings held up on fresh seeds, so there is no winner.")
            _ = self.out  # before the journal is touched
            self.study.set_user_attr(f"confirmation-{count}", standings)
        winner = Standing(*standings[0])
        self._write_best(self.out / winner.run)
        how = f", with {self._describe(rivals[winner.name])}" if winner.name in rivals else ""
        self.say(f"Best on fresh seeds: {winner.name}, which {winner.outcome}{how}")

    def _start(self) -> None:
        trial = self.study.ask(
            {name: dimension.distribution for name, dimension in self.space.items()}
        )
        task = self._trial(trial.params, self._seeds(), self.out / f"trial-{trial.number}")
        self._running[trial.number] = trial, task.start(trial.number, self._events)

    def _trial(
        self, parameters: Mapping[str, Any], seeds: Sequence[int], out: Path, confirms: bool = False
    ) -> Trial:
        folders = {seed: out / f"seed-{seed}" if seeds[1:] else out for seed in seeds}
        settings = overlay(self.settings, self._values(parameters))
        return Trial(self.request.env, self.request.env_args, settings, folders, confirms)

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
                self._write_best(self._first_run_of(ranked(self.study)[0]))
            case Progress(_, score):
                frozen = self.study.tell(trial, state=TrialState.PRUNED)
                outcome = f"pruned at a score of {score:,.2f}"
            case Failed(reason):
                trial.set_user_attr("failure", reason)
                frozen = self.study.tell(trial, state=TrialState.FAIL)
                outcome = f"failed ({reason.strip().splitlines()[0]})"
        self.say(f"Trial {trial.number}: {outcome}, with {self._describe(frozen.params)}")
        done = judged(self.study)
        if [past.state for past in done] == [TrialState.FAIL] * _MOST_FIRST_FAILURES:
            raise self._all_failed()

    def _all_failed(self) -> RunFailed:
        reasons = [past.user_attrs.get("failure", "") for past in judged(self.study)]
        return RunFailed(f"No trial has finished. The last to fail said:\n{reasons[-1]}")

    def _write_best(self, run: Path) -> None:
        """That run's own config, so that every setting is pinned."""
        file = ConfigFile.read(RunFolder(run).config)
        settings = {
            name: value for name, value in file.settings.items() if name not in _OF_THE_TRIAL
        }
        write_atomically(
            self.out / "best.toml", replace(file, settings=settings).to_text().encode()
        )

    def _first_run_of(self, trial: FrozenTrial) -> Path:
        task = self._trial({}, self._seeds(), self.out / f"trial-{trial.number}")
        return next(iter(task.folders.values()))

    def _seeds(self) -> Sequence[int]:
        return self.request.seeds or [self.study.user_attrs["covey"]["seed"]]

    def _values(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: self.space[name].value_of(parameter) for name, parameter in parameters.items()
        }

    def _describe(self, parameters: Mapping[str, Any]) -> str:
        return " ".join(f"{k}={as_typed(v)}" for k, v in self._values(parameters).items())
