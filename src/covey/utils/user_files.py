"""A package that holds each of the user's files, as a module named after its path.

So a file such as random.py replaces no other module, and any process that is sent one of its
classes by name can import it, though `multiprocessing` started that process.
"""

import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from urllib.parse import quote, unquote

__path__: list[str] = []
_copies: Path | None = None


def look_in_copies(root: Path) -> None:
    """On a cluster's node, the user's files are copies, each at its whole path beneath `root`."""
    global _copies
    _copies = root


def copy_of(path: Path, root: Path | None = None) -> Path:
    """Where this process finds a file of the machine that started the run."""
    root = root or _copies
    if root is None or not path.is_absolute() or path.is_relative_to(root):
        return path
    return root.joinpath(*Path(os.path.normpath(path)).parts[1:])


def import_file(path: Path) -> ModuleType:
    """Run it anew, since it may have been edited."""
    spelled = quote(str(path.absolute()), safe="", errors="surrogateescape").replace(".", "%2E")
    sys.modules.pop(name := f"{__name__}.{spelled}", None)
    return importlib.import_module(name)


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Never from bytecode, whose stamp misses an edit made within the second."""
        return self.source_to_code(self.get_data(self.path), self.path)


class _Finder:
    @staticmethod
    def find_spec(name: str, *_: object) -> ModuleSpec | None:
        package, _dot, spelled = name.rpartition(".")
        if package != __name__:
            return None
        path = copy_of(Path(unquote(spelled, errors="surrogateescape")))
        if str(path.parent) not in sys.path:  # as for a script, its neighbours are importable
            sys.path.append(str(path.parent))
        return importlib.util.spec_from_file_location(name, path, loader=_Loader(name, str(path)))


sys.meta_path.append(_Finder)
