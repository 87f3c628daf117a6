"""`seeds.json`: the seeds that a folder of runs was asked to hold."""

import json
from collections.abc import Sequence

from covey.errors import InputError
from covey.storage.files import require_known_format, write_atomically
from covey.storage.folder import RunFolder

FORMAT_VERSION = 1
_PATIENCE_SECONDS = 5.0


def read_sets(folder: RunFolder) -> list[list[int]]:
    """The seeds of each command that has trained into it, in order."""
    if not folder.seeds.exists():
        return []
    try:
        facts = json.loads(folder.seeds.read_bytes())
        version, sets = facts["format_version"], [[*map(int, listed)] for listed in facts["seeds"]]
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        raise InputError(
            f"{folder.seeds} is damaged, or is not covey's.", "Move it, or use another folder."
        ) from None
    require_known_format(folder.seeds, version, FORMAT_VERSION)
    return sets


def claim_seeds(folder: RunFolder, seeds: Sequence[int], give_up: bool = False) -> None:
    """An earlier command loses any of these that it never reached. Others may be running."""
    with folder.locked(_PATIENCE_SECONDS):
        earlier = ([seed for seed in claimed if seed not in seeds] for claimed in read_sets(folder))
        if sets := [*filter(None, earlier), *[seeds] * (not give_up)]:
            facts = {"format_version": FORMAT_VERSION, "seeds": sets}
            write_atomically(folder.seeds, (json.dumps(facts) + "\n").encode())
        else:
            folder.seeds.unlink(missing_ok=True)
