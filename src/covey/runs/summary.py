"""`summary.json`: how a run stood when it last stopped."""

import json
import platform
from importlib import metadata
from typing import Any

from covey.runs.config import Config
from covey.runs.files import write_atomically
from covey.runs.folder import RunFolder
from covey.runs.judge import Judge
from covey.runs.tally import Tally
from covey.version import __version__

FORMAT_VERSION = 1


def write_summary(
    config: Config,
    folder: RunFolder,
    tally: Tally,
    judge: Judge,
    seconds: float,
    restarts: int,
    reason: str,
) -> dict[str, Any]:
    packages = ["torch", "gymnasium", "numpy", *["ale-py", "numba"] * bool(config.task.atari)]
    summary = {
        "format_version": FORMAT_VERSION,
        "env": config.task.source.name,
        "method": config.run.method,
        "seed": config.seed,
        "workers": config.workers,
        "steps": tally.steps,
        "seconds": round(seconds, 3),
        "episodes": tally.episodes,
        "score": judge.nominating_score if judge.winner else tally.score,
        "eval_score": judge.last.mean if judge.last else None,
        "restarts": restarts,
        "stop_reason": reason,
        "versions": {"covey": __version__, "python": platform.python_version()}
        | {name: metadata.version(name) for name in packages},
    }
    write_atomically(folder.summary, (json.dumps(summary, indent=2) + "\n").encode())
    return summary
