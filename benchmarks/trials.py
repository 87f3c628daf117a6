"""Runs that count steps and not seconds, so that each core may take one."""

import multiprocessing
import statistics
import tempfile
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import covey
from covey.system import usable_cores

SEEDS = (301, 302, 303)  # never used for tuning


class Trial(NamedTuple):
    label: dict[str, Any]
    env: Any
    options: dict[str, Any]
    """Keywords for `covey.train`."""
    seeds: tuple[int, ...] = SEEDS
    episodes: int = 20
    deterministic: bool | None = None
    metric: str | None = None
    """One of the method's metrics, whose mean over the run is recorded too."""


def run_trials(trials: Iterable[Trial]) -> dict[str, Any]:
    """A row for each trial, with each seed's steps and its saved agent's evaluation."""
    rows = []
    with ProcessPoolExecutor(usable_cores(), multiprocessing.get_context("spawn")) as pool:
        started = [(each, [pool.submit(_run, each, s) for s in each.seeds]) for each in trials]
        for trial, futures in started:
            runs = [future.result() for future in futures]
            row = trial.label | {"seeds": trial.seeds}
            row |= {name: [run[name] for run in runs] for name in runs[0]}
            rows.append(row | {"median": statistics.median(row["eval"])})
            print(rows[-1], flush=True)
    return {"rows": rows}


def _run(trial: Trial, seed: int) -> dict[str, Any]:
    metrics = []
    with tempfile.TemporaryDirectory() as out:
        run = covey.train(
            trial.env, seed=seed, out=out, callback=metrics.append, quiet=True, **trial.options
        )
    result = covey.evaluate(run.agent, trial.episodes, deterministic=trial.deterministic)
    facts = {"steps": run.summary["steps"], "eval": round(result.mean, 3)}
    facts["last_score"] = run.summary["score"] and round(run.summary["score"], 3)
    if trial.metric:
        facts[trial.metric] = round(statistics.fmean(row[trial.metric] for row in metrics), 4)
    return facts
