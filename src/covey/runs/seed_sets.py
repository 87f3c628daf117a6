"""`seeds.json`: the seeds that a folder of runs was asked to hold."""

import json
from collections.abc import Sequence

from covey.errors import InputError
from covey.runs.files import require_known_format, write_atomically
from covey.runs.folder import RunFolder

FORMAT_VERSION = 1


def read_sets(folder: RunFolder) -> list[list[int]]:
    """The seeds of each command that has trained into it, in order."""
    if not folder.seeds.exists():
        return []
    try:
        facts = json.loads(folder.seeds.read_bytes())
        version, sets = facts["format_version"], [[*map(int, each)] for each in facts["seeds"]]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise InputError(
            f"{folder.seeds} is damaged, or is not covey's. Move it, or use another folder."
        ) from None
    require_known_format(folder.seeds, version, FORMAT_VERSION)
    return sets


def write_sets(folder: RunFolder, sets: Sequence[Sequence[int]]) -> None:
    if not sets:
        folder.seeds.unlink(missing_ok=True)
        return
    facts = {"format_version": FORMAT_VERSION, "seeds": sets}
    write_atomically(folder.seeds, (json.dumps(facts) + "\n").encode())
