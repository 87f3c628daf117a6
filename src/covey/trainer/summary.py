"""`summary.json`: how a run stood when it last stopped."""

import json
import platform
from importlib import metadata
from typing import Any

from covey.config.resolved import Config
from covey.storage.files import write_atomically
from covey.storage.folder import RunFolder
from covey.trainer.model_selection import ModelSelector
from covey.trainer.totals import Totals
from covey.version import __version__

FORMAT_VERSION = 1


def write_summary(
    config: Config,
    folder: RunFolder,
    totals: Totals,
    selector: ModelSelector,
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
        "steps": totals.steps,
        "seconds": round(seconds, 3),
        "episodes": totals.episodes,
        "score": selector.nominating_score if selector.winner else totals.score,
        "eval_score": selector.last.mean if selector.last else None,
        "restarts": restarts,
        "stop_reason": reason,
        "versions": {"covey": __version__, "python": platform.python_version()}
        | {name: metadata.version(name) for name in packages},
    }
    write_atomically(folder.summary, (json.dumps(summary, indent=2) + "\n").encode())
    return summary
