"""Breaking each mechanism in a copy of the source, to see that a test notices."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from harness.command import ROOT
from harness.rows import Heat, Row

SOURCE = ROOT / "src" / "covey"


class Mutation(NamedTuple):
    path: str
    tests: list[str]
    mechanism: str
    old: str
    new: str


def listed() -> Iterator[Mutation]:
    for file in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))["file"]:
        yield from (Mutation(file["path"], file["tests"], *change) for change in file["breaks"])


def mutations() -> list[Heat]:
    """For each mechanism, the first quick test that fails without it."""

    def row(mutation: Mutation) -> Row:
        if failure := _failure_unbroken(tuple(mutation.tests)):
            raise SystemExit(f"{failure} fails with nothing broken.")
        return {"seeds": [], "fails": first_failure(mutation)}

    return [Heat({"file": m.path, "broken": m.mechanism}, partial(row, m)) for m in listed()]


def first_failure(mutation: Mutation) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        file = shutil.copytree(SOURCE, Path(folder, "covey")) / mutation.path
        file.write_text(file.read_text("utf-8").replace(mutation.old, mutation.new), "utf-8")
        command = [sys.executable, "-m", "pytest", "-qx", "--tb=no", "-m", "not slow"]
        command += [f"tests/{name}" for name in mutation.tests]
        environment = os.environ | {"PYTHONPATH": folder}
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, 1):  # so no test was run
        raise SystemExit(done.stdout + done.stderr)
    failed = re.search(r"^FAILED (\S+::\w+)", done.stdout, re.M)
    return failed and failed[1]


@cache
def _failure_unbroken(tests: tuple[str, ...]) -> str | None:
    return first_failure(Mutation("errors.py", list(tests), "", "", ""))
