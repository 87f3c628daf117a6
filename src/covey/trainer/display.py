"""Progress on standard error: one live line in a terminal, plain lines in a log."""

import math
import statistics
from collections import deque
from collections.abc import Mapping
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from covey.config.resolved import Config
from covey.methods.base import Method
from covey.methods.common.replay import WARMING_UP
from covey.storage.folder import RunFolder
from covey.storage.logs import Row
from covey.trainer.diagnosis import diagnose, has_not_learned
from covey.trainer.model_selection import EvaluationResult
from covey.trainer.totals import Totals
from covey.utils.system import usable_cores
from covey.utils.terminal import printable
from covey.utils.user_code import is_bracketed

_LOG_SECONDS = 10.0
_SLOW_RATE = 500  # steps a second; below it, more workers soon repay their start
_RATES = 5  # whose median is shown, so that a pause to evaluate is not taken for the pace
_MOST_ROWS = 256  # that are kept for a diagnosis
_ENDINGS = {
    "steps": "Finished",
    "time": "Time is up",
    "flat": "The score has stopped rising",
    "target": "Reached the target",
    "interrupted": "Interrupted",
}


class Display:
    def __init__(
        self, config: Config, method: Method, folder: RunFolder, first_step: int, quiet: bool
    ) -> None:
        self._first_step, self._is_quiet = first_step, quiet
        self._config, self._method, self._folder = config, method, folder
        # Names and paths are the user's text, never markup.
        self._console = Console(
            stderr=True,
            force_jupyter=False,
            quiet=quiet,
            markup=False,
            emoji=False,
            highlight=False,
            soft_wrap=True,
        )
        self._bar = Progress(
            BarColumn(bar_width=12),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task("starting", total=None)
        self._is_live = self._console.is_interactive and not quiet
        self._log_due = 0.0
        self._mark: tuple[int, float] | None = None
        self._rates: deque[float] = deque(maxlen=_RATES)
        is_alone = config.method.has_one_worker or config.task.source.is_instance
        self._idle_cores = 0 if is_alone else usable_cores() - config.workers
        self._evaluated: list[str] = []
        self._rows: list[Row] = []

    def __enter__(self) -> Self:
        for line in self._introduction():
            self.say(line)
        if self._is_live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_live:
            self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print(printable(text))

    def warn(self, text: str) -> None:
        """Shown even when progress is not."""
        self._console.quiet = False
        self.say(text)
        self._console.quiet = self._is_quiet

    def update(self, row: Row) -> None:
        run = self._config.run
        self._rows = [*self._rows[:: 1 + len(self._rows) // _MOST_ROWS], row]
        step, seconds = int(row["step"] or 0), row["seconds"] or 0.0
        last_step = min(run.steps or math.inf, self._method.last_step)
        done = min(1, max(step / last_step, seconds / (run.time or math.inf)))
        parts = [f"{done:.0%}", f"step {step:,}", f"score {_score(row['score'])}"]
        if row.get("eval_score") is not None:
            self._evaluated = [f"eval {_score(row['eval_score'])}"]
        parts += self._evaluated
        if (rating := row.get("rating")) is not None:
            parts.append(f"rating {rating:,.0f}")
        if WARMING_UP in row:
            parts.append("replay is warming up")
        if rate := self._steady_rate(step, seconds):
            waits = [(last_step - step) / rate, (run.time or math.inf) - seconds]
            is_open = run.target_score is not None or (run.patience and last_step == math.inf)
            bound = "at most " if is_open else ""
            parts += [f"{rate:,.0f} steps/s", f"{bound}{_clock(max(0, min(waits)))} left"]
            self._suggest_workers(rate)

        if self._is_live:
            self._bar.update(self._task, total=1, completed=done, description="  ".join(parts))
        elif seconds >= self._log_due:
            self._console.print("  ".join([_clock(seconds), *parts]))
            self._log_due = seconds + (_LOG_SECONDS if self._log_due else 1)

    def conclude(
        self,
        summary: Mapping[str, Any],
        result: EvaluationResult | None,
        totals: Totals,
    ) -> None:
        """`result` is that of the saved agent, if it was evaluated."""
        steps, seconds, reason = summary["steps"], summary["seconds"], summary["stop_reason"]
        target, folder = self._config.run.target_score, self._folder
        is_met = reason == "target" or bool(result and result.meets_target)
        is_missed = target is not None and not is_met and reason != "interrupted"
        self.say(
            f"{f'Missed the target of {target:g}' if is_missed else _ENDINGS[reason]}: "
            f"score {_score(summary['score'])} after {steps:,} steps in {_clock(seconds)} "
            f"({steps / seconds:,.0f} steps/s)."
        )
        if result:
            meets = ", which meets the target" * is_met
            self.say(f"The saved agent scores {_score(result.mean)} in evaluation{meets}.")
        missing = [name for name in self._config.run.log_info if name not in totals.info_seen]
        if missing and totals.episodes and not self._first_step:
            self.say(f"No episode's last info had {', '.join(missing)}, which log_info names.")
        trouble = None
        if reason == "interrupted":
            self.say(f"To continue: {folder.resume_command}")
        elif steps == self._first_step:
            self.say("It was there already. To go on, give --steps or --time.")
        elif not summary["episodes"]:
            trouble = "No episode ended. Train for longer, or give the environment a time limit."
        elif not is_met and (verdict := self._verdict(totals, result)):
            cause, cure = diagnose(self._config, totals, self._rows, folder.resume_command)
            trouble = f"{verdict}\nThe likeliest cause: {cause}.\nTry {cure}"
        elif is_missed or (reason == "time" and self._config.run.patience):
            trouble = f"To train on, give a larger --steps or --time to: {folder.resume_command}"
        self.say(trouble or self._next_steps())

    def _next_steps(self) -> str:
        folder = self._folder.shell_name
        evaluate, watch = f"covey eval {folder}", f"covey watch {folder}"
        if is_bracketed(self._config.task.source.name):  # no command can find it
            evaluate, watch = "covey.evaluate(run.agent)", "covey.watch(run.agent)"
        return f"To evaluate the agent: {evaluate}\nTo see it play: {watch}"

    def _steady_rate(self, step: int, seconds: float) -> float:
        """Over a second or more, after the first row, which is mostly start-up. Until then 0."""
        if self._mark and seconds >= self._mark[1] + 1:
            self._rates.append(max(0.1, (step - self._mark[0]) / (seconds - self._mark[1])))
            self._mark = None
        self._mark = self._mark or (step, seconds)
        return statistics.median_high(self._rates or [0.0])

    def _verdict(self, totals: Totals, result: EvaluationResult | None) -> str:
        """Nothing, if it has learned, or if no scores show how it played untrained."""
        if self._config.run.init_from or not totals.first_scores:
            return ""
        if totals.episodes > 1 and len(set(totals.score_range)) == 1:
            return (
                f"Every episode scored the same, {totals.score_range[0]:g}, so nothing shows that "
                "the agent has learned."
            )
        if not has_not_learned(totals):
            return ""
        first = statistics.fmean(totals.first_scores)
        if result and result.mean > max(totals.first_scores):  # exploration hides what it knows
            return ""
        return f"The agent has not learned: its first episodes scored {_score(first)}."

    def _suggest_workers(self, rate: float) -> None:
        """Defaults never depend on a timing, so that equal seeds give equal runs."""
        if rate < _SLOW_RATE and self._idle_cores > 0:
            self._console.print(
                f"Steps are slow here. --workers {usable_cores()} would use every core."
            )
            self._idle_cores = 0

    def _introduction(self) -> list[str]:
        config, run = self._config, self._config.run
        weights = sum(w.numel() for team in self._method.teams for w in team.policy.parameters())
        limits = [f"{run.steps:,} steps"] if run.steps else []
        limits += ["a flat score"] * bool(run.patience)
        limits += [_clock(run.time)] if run.time else []
        limits += [] if run.target_score is None else [f"a score of {run.target_score:g}"]
        learner = f" One learner, on {config.central.device}." * (config.sync == "central")
        place = f" on the Ray cluster {config.cluster.cluster}" * bool(config.cluster.cluster)
        return [
            f"Training {run.method} on {config.task.source.name}: preset {run.preset}, "
            f"seed {config.seed}, a network of {weights:,} weights.",
            *[f"Resuming from step {self._first_step:,}."] * bool(self._first_step),
            *config.notes,
            f"Workers: {config.workers} ({config.sync}){place}, each with {run.envs_per_worker} "
            f"environment{'s' * (run.envs_per_worker > 1)} and rollouts of "
            f"{config.method_settings.rollout_steps} steps.{learner}",
            f"Stops at {' or '.join(limits)}. Run folder: {self._folder.path}",
        ]


def _score(score: float | None) -> str:
    if score is None:
        return "none yet"
    return f"{score:.3g}" if 0 < abs(score) < 0.1 else f"{score:,.{1 if abs(score) >= 10 else 2}f}"


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
