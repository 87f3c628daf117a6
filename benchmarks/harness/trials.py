"""Runs that count steps and not seconds, so that each core may take one."""

import multiprocessing
import statistics
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import covey
from harness.command import curve_of

SEEDS = (301, 302, 303)
METHOD_SEEDS = (501, 502, 503, 504, 505)
"""No default, task or budget was chosen by a run on these."""
_NO_SEARCH = {"novelty": 0, "noise_color": 0}


class Trial(NamedTuple):
    label: dict[str, Any]
    env: Any
    options: dict[str, Any]
    """Keywords for `covey.train`."""
    seeds: tuple[int, ...] = SEEDS
    episodes: int = 20
    deterministic: bool | None = None
    metric: str | None = None
    """One whose mean over the run's second half is recorded too."""
    keeps_curve: bool = False
    last_metrics: tuple[str, ...] = ()
    """Those whose last values are recorded too."""
    probe: Callable[[covey.Agent], float] | None = None
    """Its reading of the saved agent is recorded too, under its name."""


def compare(task: str, env: Any, common: dict, variants: dict[str, dict], **plan) -> list[Trial]:
    """With none of the aids that a survey would add, which could stand in for what is removed."""
    common = (
        {"memory_traces": False} | ({} if common.get("method") == "cem" else _NO_SEARCH) | common
    )
    return [
        Trial({"task": task, "variant": name}, env, {"settings": common | settings}, **plan)
        for name, settings in variants.items()
    ]


def run_trials(trials: list[Trial], jobs: int) -> Iterator[dict[str, Any]]:
    """For each trial, each seed's steps and its saved agent's evaluation."""
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        started = [
            (trial, [pool.submit(_run, trial, seed) for seed in trial.seeds]) for trial in trials
        ]
        for trial, futures in started:
            runs = [future.result() for future in futures]
            row = {"seeds": trial.seeds} | {name: [run[name] for run in runs] for name in runs[0]}
            yield row | {"median": statistics.median(row["eval"])}


def _run(trial: Trial, seed: int) -> dict[str, Any]:
    metrics: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as out:
        run = covey.train(
            trial.env, seed=seed, out=out, callback=metrics.append, quiet=True, **trial.options
        )
    unseen = int(run.summary["stop_reason"] == "target")  # seed 0's episodes certified that
    result = covey.evaluate(run.agent, trial.episodes, unseen, deterministic=trial.deterministic)
    facts = {"steps": run.summary["steps"], "eval": round(result.mean, 5)}
    facts["last_score"] = run.summary["score"] and round(run.summary["score"], 3)
    if trial.metric:
        late = [row for row in metrics if 2 * row["step"] > run.summary["steps"]]
        values = [row[trial.metric] for row in late if trial.metric in row]
        facts[trial.metric] = round(statistics.fmean(values), 5)
    if trial.probe:
        facts[trial.probe.__name__] = round(trial.probe(run.agent), 5)
    for name in trial.last_metrics:
        facts[name] = next((round(row[name], 4) for row in metrics[::-1] if name in row), None)
    return facts | {"curve": curve_of(metrics)} if trial.keeps_curve else facts
