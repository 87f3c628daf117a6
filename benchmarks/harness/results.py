"""Results as data: a file for each part, with the machine and the versions that measured it."""

import json
import platform
from datetime import date
from importlib import metadata
from pathlib import Path
from typing import Any

import torch

from covey import __version__
from covey.utils.system import usable_cores

RESULTS = Path(__file__).parents[1] / "results"


def load(name: str) -> dict[str, Any]:
    return json.loads((RESULTS / f"{name}.json").read_text())


def cpu_name() -> str:
    return torch.cpu.get_capabilities().get("cpu_name", platform.processor())


def save(name: str, results: dict[str, Any], folder: Path) -> None:
    packages = ("torch", "gymnasium", "ale-py", "numba", "stable-baselines3", "sbx-rl", "rltools")
    setting = {
        "date": date.today().isoformat(),
        "cpu": cpu_name(),
        "vectors": torch.backends.cpu.get_cpu_capability(),
        "cores": usable_cores(),
        "system": platform.system(),
        "versions": {"python": platform.python_version(), "covey": __version__}
        | {package: metadata.version(package) for package in packages if _has(package)},
    }
    # A line for each record, so that curves do not bury the figures.
    lines = [f" {json.dumps(key)}: {_format(value)}" for key, value in (setting | results).items()]
    file = folder / f"{name}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _has(package: str) -> bool:
    return any(metadata.distributions(name=package))


def _format(value: Any) -> str:
    if isinstance(value, list):
        return "[\n" + ",\n".join(f"  {json.dumps(item)}" for item in value) + "\n ]"
    return json.dumps(value)
