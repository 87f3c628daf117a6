"""Logging what workers report, saving agents, and saying when to stop."""

import json
import math
import platform
from dataclasses import replace
from importlib import metadata
from typing import Any

from covey.config.defaults import VALIDATIONS
from covey.errors import Stop
from covey.runtime.job import Report
from covey.storage.checkpoints import Checkpoint
from covey.storage.files import write_atomically
from covey.storage.logs import Logs, Row
from covey.storage.model_file import FrozenModel, Model
from covey.trainer.context import RunContext
from covey.trainer.control import Control
from covey.trainer.model_selection import Evaluator, ModelSelector
from covey.trainer.totals import Totals
from covey.utils.seeding import kept_globals
from covey.version import __version__

_SUMMARY_FORMAT = 1
_ROW_SECONDS = 2.0
_ROW_GROWTH = 1.1  # of the steps: a row is due then too, so that a run of seconds has a curve
_SAVE_SECONDS = 10.0
_SAVING_SHARE = 0.05  # of the time, at most: nec's agents can be large


class _Period:
    """Comes due whenever the steps pass a multiple of `steps`."""

    def __init__(self, steps: int | None, first_step: int) -> None:
        self._steps, self._passed = steps, first_step // steps if steps else 0

    def is_due(self, step: int) -> bool:
        before, self._passed = self._passed, step // self._steps if self._steps else 0
        return self._passed > before


class Recorder:
    def __init__(self, context: RunContext, origin: Checkpoint, evaluator: Evaluator) -> None:
        self._context, self._first_step = context, origin.step
        self._config, self._folder, self._method = context.config, context.folder, context.method
        self._unscored = self._config.unscored_envs(self._method)
        scored_envs = (n for n in range(self._config.free_env_index) if n not in self._unscored)
        run, self.totals = self._config.run, Totals(origin, scored_envs)
        self.logs = Logs(self._folder, run.log_info, origin.log_sizes)
        self.selector = ModelSelector(context, origin, self.totals, self._freeze, evaluator)
        self._stop_reason: str | None = None
        self._control = Control(context, self._freeze)
        self._row_due = self._row_step = self._save_due = self._save_allowed = 0.0
        self._snapshots = _Period(run.snapshot_every, origin.step)
        self._evaluations = _Period(run.eval_every, origin.step)
        self._evaluated_at = origin.seconds
        self._longest_wait = run.time / VALIDATIONS if run.time and run.eval_env_args else math.inf
        if run.time and origin.seconds >= run.time and origin.step:
            self._stop("time")

    def record(self, report: Report) -> None:
        totals, run = self.totals, self._config.run
        for _, episode in report.episodes:
            totals.add_episode(episode, run.log_info, episode.env not in self._unscored)
        self.logs.add_episodes(
            totals.steps, self._context.seconds, run.envs_per_worker, report.episodes
        )
        totals.add_update(report.steps, report.metrics)
        totals.is_masked |= report.is_masked

    def poll(self) -> bool:
        if self._stop_reason in (None, "time"):
            self.selector.poll()
        if self.selector.winner:
            self._stop("target")
        seconds, run = self._context.seconds, self._config.run
        if run.steps and self.totals.steps >= run.steps:
            self._stop("steps")
        if self.totals.steps >= self._method.last_step:
            self._stop("flat")
        if run.time and seconds >= run.time and self.totals.steps > self._first_step:
            self._stop("time")

        if self._snapshots.is_due(self.totals.steps):
            self._freeze().save(self._folder.snapshot(self.totals.steps))
        is_overdue = seconds >= self._evaluated_at + self._longest_wait and self.totals.has_news
        if self._evaluations.is_due(self.totals.steps) or is_overdue:
            self.selector.evaluate_now()
            self._evaluated_at = self._context.seconds
        # Once the run is stopping, the next row is `finish`'s, with the last evaluation in it.
        may_add_row = self.totals.has_news and not self._stop_reason
        if may_add_row and (seconds >= self._row_due or self.totals.steps >= self._row_step):
            self._add_rows()
        if may_add_row and seconds >= self._row_due:
            self._row_due = self._context.seconds + _ROW_SECONDS
            if seconds >= max(self._save_due, self._save_allowed):
                self.save_agents()
            if not self._stop_reason:
                self.selector.nominate()
        if self._context.is_interrupted():
            self._stop("interrupted")
        return self._stop_reason is not None

    def evaluate_last_agent(self) -> None:
        """Once the workers have ended. They may have trained on past the agent that won."""
        self.selector.finish(self._freeze())
        if winner := self.selector.winner:
            self._stop_reason = "target"
            for number, team in enumerate(self._method.teams):
                team.restore_policy(winner.tensors_of(number))
            self.save_agents()

    def finish(self) -> str:
        """Write the last row, and return why the run stopped."""
        if self.totals.has_news or self.selector.evaluations:
            self._add_rows()
        return self._stop_reason or ("interrupted" if self._context.is_interrupted() else "steps")

    def write_summary(self, reason: str) -> dict[str, Any]:
        config, totals, selector = self._config, self.totals, self.selector
        packages = ["torch", "gymnasium", "numpy", *["ale-py", "numba"] * bool(config.task.atari)]
        versions = {"covey": __version__, "python": platform.python_version()}
        summary = {
            "format_version": _SUMMARY_FORMAT,
            "env": config.task.source.name,
            "method": config.run.method,
            "seed": config.seed,
            "workers": config.workers,
            "steps": totals.steps,
            "seconds": round(self._context.seconds, 3),
            "episodes": totals.episodes,
            "score": selector.nominating_score if selector.winner else totals.score,
            "eval_score": selector.last.mean if selector.last else None,
            "restarts": self._context.incidents.restarts,
            "stop_reason": reason,
            "versions": versions | {name: metadata.version(name) for name in packages},
        }
        write_atomically(self._folder.summary, (json.dumps(summary, indent=2) + "\n").encode())
        return summary

    def _stop(self, reason: str) -> None:
        self._stop_reason = self._stop_reason or reason

    def _add_rows(self) -> None:
        """One, or one for each evaluation that has come since the last."""
        row, evaluations = self.totals.take_row(self._context.seconds), self.selector.evaluations
        row, self._row_step = {**row, "seed": self._config.seed}, _ROW_GROWTH * self.totals.steps
        if not evaluations:
            self._add_row(row)
        while evaluations:
            step, result = evaluations.pop(0)
            self.logs.add_evaluation(step, result.mean, result.std)
            self._add_row({**row, "eval_step": step, "eval_score": result.mean})

    def _add_row(self, row: Row) -> None:
        self.logs.add_row(row)
        for callback in self._context.callbacks:
            try:
                with kept_globals():  # which an environment in this process may be drawing from
                    callback(dict(row), self._control)
            except Stop:
                self._stop("interrupted")

    def save_agents(self) -> None:
        started, agent = self._context.seconds, self.selector.winner or self._freeze()
        agent.save(self._folder.agent())
        if not self.selector.has_best:
            agent.save(self._folder.agent(best=True))
        self._save_due = self._context.seconds + _SAVE_SECONDS
        self._save_allowed = started + (self._context.seconds - started) / _SAVING_SHARE

    def _freeze(self) -> FrozenModel:
        task, lineup = self._config.task, self._config.task.lineup
        model = Model(
            self._method.policy,
            self._config.spec.policy,
            task.raw_spaces,
            task.atari,
            task.source.name,
            task.source.args,
            self._config.method.name,
            self.totals.steps,
            task.is_masked or self.totals.is_masked,
        )
        if not lineup:
            return model.freeze()
        others = [
            replace(
                model,
                policy=team.policy,
                spec=team.spec.policy,
                raw_spaces=lineup.spaces[number],
                is_masked=number in lineup.masked_teams,
            )
            for number, team in enumerate(self._method.teams)
            if number
        ]
        team_of, self_play = dict(lineup.team_of), bool(self._config.run.self_play)
        return replace(model, other_teams=others, team_of=team_of, is_self_play=self_play).freeze()
