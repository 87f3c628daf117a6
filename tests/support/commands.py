"""Running the real `covey` command, and reading what it leaves."""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path

COVEY = [sys.executable, "-m", "covey"]
EXAMPLES = Path(__file__).parents[2] / "examples"
ENVS = Path(__file__).with_name("envs.py")


def covey_command(*arguments, cwd=None):
    command = [*COVEY, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=180)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def read_summary(folder):
    return json.loads((folder / "summary.json").read_text())


def read_metrics(folder):
    def refuse(constant):
        raise AssertionError(f"{constant} is not strict JSON")

    lines = (folder / "metrics.jsonl").read_text().splitlines()
    return [json.loads(line, parse_constant=refuse) for line in lines]


def read_episodes(folder):
    with (folder / "episodes.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def in_process(*arguments):
    """The command without Python's start. Bad input raises, in place of exit status 2."""
    from covey.cli import covey

    return covey.main([*map(str, arguments)], prog_name="covey", standalone_mode=False)
