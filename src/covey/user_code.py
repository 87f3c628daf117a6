"""Importing what `file.py:Name` or `package.module:Name` names."""

import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from covey.errors import InputError, unknown

FILE_MODULE_PREFIX = "covey_user_"
"""Keeps a file such as random.py from replacing the module of that name."""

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


def split_reference(reference: str) -> tuple[str, str]:
    r"""(file or module, name). The last colon divides them, as `C:\sim\arm.py:Arm` needs."""
    where, _, name = reference.rpartition(":")
    return where, name


def import_source(where: str) -> ModuleType:
    """Import a Python file, or a module from the installed ones or the current folder."""
    if is_file := where.endswith(".py"):
        where = str(copy_of(Path(where))) if _copies else where
    if is_file and not Path(where).is_file():
        raise InputError(f"There is no file {where}. Check the path and the current folder.")
    # As for a script, the neighbours of the user's code are importable.
    folder = str(Path(where).absolute().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        return _import_file(Path(where)) if is_file else importlib.import_module(where)
    except Exception as error:
        raise InputError(
            f"{where} could not be imported: {describe_failure(error)}. "
            "Fix that, or install what is missing."
        ) from error


def describe_failure(error: Exception) -> str:
    """An exception on one line, with the place that raised it."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    in_machinery = place.filename.startswith("<")
    where = "" if in_machinery else f" ({Path(place.filename).name}, line {place.lineno})"
    return f"{type(error).__name__}: {' '.join(str(error).split())}{where}"


def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(FILE_MODULE_PREFIX + path.stem, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@dataclass(frozen=True)
class Plugin:
    """A part that a user wrote, with the arguments to build it."""

    kind: str
    name: str
    """What finds it again. An object that no text can find has its name in <brackets>."""
    target: Any
    args: Mapping[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        if self.name.startswith("<"):
            return Plugin, (self.kind, self.name, self.target, self.args)
        return find_plugin, (self.kind, self.name, self.args)  # a worker imports it for itself

    def build(self, *positional: Any, **keywords: Any) -> Any:
        try:
            return self.target(*positional, **keywords, **self.args)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"The {self.kind} {self.name} could not be built: {describe_failure(error)}. "
                f"Fix that, or check {self.kind}_args."
            ) from error


def find_plugin(kind: str, reference: Any, args: Mapping[str, Any] | None = None) -> Plugin:
    """Resolve `file.py:Name`, `package.module:Name` or the object itself."""
    if not isinstance(reference, str):
        return Plugin(kind, bracketed_name(reference), reference, args or {})
    if reference.startswith("<"):
        raise unfindable(kind, reference, kind)
    where, member = split_reference(reference)
    if not where or reference.endswith(".py"):
        raise InputError(
            f"Name the {kind} as file.py:Name or package.module:Name, not as {reference!r}."
        )
    module = import_source(where)
    if not hasattr(module, member):
        raise no_such_member(module, where, member)
    return Plugin(kind, lasting_name(where, member), getattr(module, member), args or {})


def lasting_name(where: str, member: str) -> str:
    """A reference that works from any directory, as a run folder needs."""
    return f"{Path(where).absolute() if where.endswith('.py') else where}:{member}"


def bracketed_name(target: Any) -> str:
    return f"<{getattr(target, '__name__', type(target).__name__).strip('<>')}>"


def unfindable(kind: str, name: str, flag: str) -> InputError:
    return InputError(
        f"The {kind} was the Python object {name}, which a name cannot find again. "
        f"Give it with --{flag} file.py:Name, or {flag}=... in Python."
    )


def no_such_member(module: ModuleType, where: str, member: str) -> InputError:
    public = [each for each in vars(module) if not each.startswith("_")]
    return unknown("name", member, public, f"{where} must define that class or function.")
