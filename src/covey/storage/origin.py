"""`origin.json`: where a run folder was written, and what its config cannot tell of the run."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from covey.storage.files import write_atomically
from covey.storage.folder import RunFolder

FORMAT_VERSION = 1


class Origin(NamedTuple):
    folder: Path | None = None
    fingerprint: str = ""
    unscored_envs: list[int] | None = None
    """The environments whose episodes do not count in the score."""


def write_origin(folder: RunFolder, fingerprint: str, unscored_envs: Iterable[int]) -> None:
    place = str(folder.path.resolve())
    facts = {"format_version": FORMAT_VERSION, "folder": place, "fingerprint": fingerprint}
    facts["unscored_envs"] = sorted({*unscored_envs, *(read_origin(folder).unscored_envs or ())})
    write_atomically(folder.origin, (json.dumps(facts, indent=2) + "\n").encode())


def read_origin(folder: RunFolder) -> Origin:
    with suppress(OSError, ValueError, LookupError, TypeError):  # an older run has none
        facts = json.loads(folder.origin.read_bytes())
        unscored = facts["unscored_envs"]
        return Origin(Path(facts["folder"]), str(facts["fingerprint"]), [*map(int, unscored)])
    return Origin()


def followed(reference: str, folder: RunFolder) -> str:
    """A saved path or `file.py:Name`, in the copy of the project that the run folder is in now."""
    where, colon, member = reference.rpartition(":")
    if not where.endswith(".py"):
        where, colon, member = reference, "", ""
    if not (path := Path(where)).is_absolute():
        return reference
    here, then = folder.path.resolve(), read_origin(folder).folder
    places = list[Path]()
    if then and then != here:
        with suppress(ValueError):  # on another drive
            places = [Path(os.path.normpath(here / os.path.relpath(path, then)))]
    elif not then and member and here.is_relative_to(project := Path.cwd()):
        # An older run does not say where it was. The user stands in the project, then as now.
        is_inside = path.is_relative_to(project)
        places = [
            project / path.relative_to(parent) for parent in path.parents[::-1] if not is_inside
        ]
    return f"{next(filter(Path.exists, places), path)}{colon}{member}"
