"""Reading a run folder, which may be live or may have been cut off in mid-line."""

import io
import json
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.errors import InputError
from covey.storage.config_file import ConfigFile
from covey.storage.folder import EPISODE_COLUMNS, SCORE_EPISODES, RunFolder
from covey.storage.migrations import scored_every_env
from covey.storage.origin import read_origin
from covey.utils.arguments import encode_arguments, shareable

Floats = NDArray[np.float64]

_DEEPEST = 3  # as in runs/sweep/trial-1/seed-1
_COLUMNS = ("step", "seconds", "env", "return")


class Series(NamedTuple):
    steps: Floats
    seconds: Floats
    values: Floats


@dataclass(frozen=True)
class RunRecord:
    path: Path
    env: str
    settings: dict[str, Any]
    """With the environment's arguments, as `env_args.NAME`, and with no credential."""
    recipe: str
    """The same for runs that differ in nothing but their seed."""
    stop_reason: str | None
    episodes: Series
    episode_envs: Floats
    metrics: dict[str, Series]
    score: Series

    @property
    def end(self) -> tuple[float, float]:
        """The last step and second that the logs tell of."""
        logs = [series for series in (self.episodes, *self.metrics.values()) if len(series.steps)]
        return max(((log.steps[-1], log.seconds[-1]) for log in logs), default=(0, 0))


def find_runs(paths: Sequence[Path]) -> list[RunFolder]:
    """Each path is a run, or a folder with runs inside."""
    found: dict[Path, RunFolder] = {}
    for path in paths:
        inside = _runs_in(path, _DEEPEST) if path.is_dir() else []
        if not inside:
            raise InputError(
                f"There is no run at or inside {path}.", "Give a folder that `covey train` wrote."
            )
        found |= {folder.path.resolve(): folder for folder in inside}
    return list(found.values())


def _runs_in(path: Path, depth: int) -> list[RunFolder]:
    if (folder := RunFolder(path)).config.is_file() and folder.metrics.is_file():
        return [folder]
    children = sorted(path.glob("*/"), key=lambda child: (len(child.name), child.name))
    return [run for child in children for run in _runs_in(child, depth - 1)] if depth else []


def read_run(folder: RunFolder, warn: Callable[[str], None]) -> RunRecord:
    config = ConfigFile.read(folder.config)
    settings, tables = dict(config.settings), {"env_args": config.env_args}
    tables |= {
        n: settings.pop(n) for n, value in config.settings.items() if isinstance(value, dict)
    }
    settings |= {f"{n}.{key}": value for n, table in tables.items() for key, value in table.items()}
    facts = sorted(encode_arguments(settings | {"seed": 0}).items())
    _, fingerprint, unscored = read_origin(folder)
    recipe = repr([facts, fingerprint])
    stop_reason = None
    with suppress(OSError, ValueError, LookupError, TypeError):  # a live run has no summary
        stop_reason = str(json.loads(folder.summary.read_bytes())["stop_reason"])
    metrics = _read_metrics(folder.metrics, warn)  # first, so that the episodes reach as far
    metrics |= _read_evaluations(folder.evaluations, metrics.get("episodes"))
    steps, seconds, envs, returns = _read_episodes(folder.episodes, warn)
    episodes = Series(steps, seconds, returns)
    is_scored = ~np.isin(envs, unscored or [])
    score = recent_means(Series(*(column[is_scored] for column in episodes)))
    if not len(score.values) or (unscored is None and not scored_every_env(settings)):
        score = metrics.get("score", score)
    return RunRecord(
        folder.path,
        config.env or "",
        shareable(settings),
        recipe,
        stop_reason,
        episodes,
        envs,
        metrics,
        score,
    )


def recent_means(episodes: Series) -> Series:
    """After each episode, the mean return of the last 20."""
    returns = episodes.values
    sums = np.convolve(returns, np.ones(SCORE_EPISODES))[: len(returns)] if len(returns) else 0
    counts = np.arange(1, len(returns) + 1).clip(max=SCORE_EPISODES)
    return episodes._replace(values=sums / counts)


def _whole_lines(path: Path) -> str:
    text = path.read_text("utf-8", errors="replace") if path.exists() else ""
    return text[: text.rfind("\n") + 1]


def _read_episodes(path: Path, warn: Callable[[str], None]) -> Floats:
    """A row for each of `_COLUMNS`."""
    header, _, rows = _whole_lines(path).partition("\n")
    if rows.strip():
        try:
            if header.split(",")[: len(EPISODE_COLUMNS)] != list(EPISODE_COLUMNS):
                raise ValueError("its header has been changed")
            columns = [EPISODE_COLUMNS.index(name) for name in _COLUMNS]
            return np.loadtxt(io.StringIO(rows), delimiter=",", usecols=columns, ndmin=2).T
        except ValueError as error:
            warn(f"{path} cannot be read ({error}), so the score is taken from metrics.jsonl.")
    return np.zeros((len(_COLUMNS), 0))


def _read_evaluations(path: Path, counted: Series | None) -> dict[str, Series]:
    """The metrics of a format 1 run hold only some of them."""
    header, _, rows = _whole_lines(path).partition("\n")
    if header == "step,mean,std" and rows.strip() and counted:
        with suppress(ValueError):
            steps, means = np.loadtxt(io.StringIO(rows), delimiter=",", usecols=[0, 1], ndmin=2).T
            seconds = np.interp(steps, counted.steps, counted.seconds)
            return {"eval_score": Series(steps, seconds, means)}
    return {}


def _read_metrics(path: Path, warn: Callable[[str], None]) -> dict[str, Series]:
    points: dict[str, list[tuple[float, float, float]]] = {}
    damaged = []
    for number, line in enumerate(_whole_lines(path).splitlines(), 1):
        try:
            row = json.loads(line)
            step, seconds = float(row.pop("step")), float(row.pop("seconds"))
            row.pop("seed", None)
        except (ValueError, LookupError, TypeError, AttributeError):
            damaged.append(number)
            continue
        for name, value in row.items():
            if isinstance(value, int | float) and math.isfinite(value):
                at = row.get("eval_step", step) if name == "eval_score" else step
                points.setdefault(name, []).append((at, seconds, value))
    if damaged:
        warn(f"{path} has {len(damaged)} damaged lines, from line {damaged[0]}. They are left out.")
    return {name: Series(*np.array(rows, float).T) for name, rows in points.items()}
