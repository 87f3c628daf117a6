"""The user's files that travel with a job."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from covey.errors import SettingError
from covey.utils.imports import users_files
from covey.utils.user_files import copy_of

_MOST_BYTES = 100 << 20


def pack_files(others: Sequence[str], root: Path) -> list[Path]:
    """Copy them beneath `root`, each at its whole path. Returns the paths to import them from."""
    files, size = set[Path](), 0
    for file in (*_users_code(), *(inner for name in others for inner in _named(name))):
        size += 0 if file in files else file.stat().st_size
        files.add(file)
        if size > _MOST_BYTES:
            raise SettingError(
                "ship",
                f"The files for the cluster come to more than {_MOST_BYTES >> 20} MiB, with "
                f"{file}.",
                "Put large data on the nodes yourself, and leave it out of ship.",
            )
    for file in files:
        copy_of(file, root).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy_of(file, root))
    entries = dict.fromkeys(Path(entry).absolute() for entry in sys.path)
    return [entry for entry in entries if copy_of(entry, root).is_dir()]


def _users_code() -> set[Path]:
    """What has been imported but not installed, and what that may yet import."""
    facts = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    return users_files(Path(str(fact.get("__file__"))).absolute() for fact in facts)


def _named(name: str) -> Iterator[Path]:
    path = Path(name).expanduser().absolute()
    if not path.exists():
        raise SettingError("ship", f"ship names {name}, but there is no such file or folder.")
    return filter(Path.is_file, path.rglob("*") if path.is_dir() else [path])
