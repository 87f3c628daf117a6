"""Importing what `file.py:Name` or `package.module:Name` names."""

import copy
import importlib
import sys
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from covey.errors import InputError, unknown
from covey.utils.arguments import require_whole
from covey.utils.seeding import seeded_globals
from covey.utils.user_files import copy_of, import_file

_COVEY = Path(__file__).parents[1]


def split_reference(reference: str) -> tuple[str, str]:
    r"""(file or module, name). The last colon divides them, as `C:\sim\arm.py:Arm` needs."""
    where, _, name = reference.rpartition(":")
    return where, name


def import_source(where: str) -> ModuleType:
    """Import a Python file, or a module from the installed ones or the current folder."""
    if (is_file := where.endswith(".py")) and not copy_of(Path(where)).is_file():
        raise InputError(f"There is no file {where}.", "Check the path and the current folder.")
    if not is_file and str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        with seeded_globals(0):  # so that what it draws as it loads is the same in every process
            return import_file(Path(where)) if is_file else importlib.import_module(where)
    except Exception as error:
        raise InputError(
            f"{where} could not be imported: {describe_failure(error)}.",
            "Fix that, or install what is missing.",
        ) from error


def describe_failure(error: BaseException) -> str:
    """An exception on one line, with the place that raised it."""
    place = traceback.extract_tb(error.__traceback__)[-1]
    in_machinery = place.filename.startswith("<") or _COVEY in Path(place.filename).parents
    where = "" if in_machinery else f" ({Path(place.filename).name}, line {place.lineno})"
    return f"{type(error).__name__}: {' '.join(str(error).split())}{where}"


@dataclass(frozen=True)
class Plugin:
    """A part that a user wrote, with the arguments to build it."""

    kind: str
    name: str
    """What finds it again. An object that no text can find has its name in <brackets>."""
    target: Any
    args: Mapping[str, Any]

    def __reduce__(self) -> tuple[Any, ...]:
        if is_bracketed(self.name):
            return Plugin, (self.kind, self.name, self.target, self.args)
        return find_plugin, (self.kind, self.name, self.args)  # a worker imports it for itself

    def build(self, *positional: Any, **keywords: Any) -> Any:
        require_whole(self.args, f"Use the run's folder, or give a {self.kind} that has it.")
        try:
            return self.target(*positional, **keywords, **copy.deepcopy(dict(self.args)))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"The {self.kind} {self.name} could not be built: {describe_failure(error)}.",
                f"Fix that, or check {self.kind}_args.",
            ) from error


def find_plugin(kind: str, reference: Any, args: Mapping[str, Any] | None = None) -> Plugin:
    """Resolve `file.py:Name`, `package.module:Name` or the object itself."""
    if not isinstance(reference, str):
        return Plugin(kind, bracketed_name(reference), reference, args or {})
    if is_bracketed(reference):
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


def is_bracketed(name: str) -> bool:
    return name.startswith("<")


def unfindable(kind: str, name: str, flag: str) -> InputError:
    return InputError(
        f"The {kind} was the Python object {name}, which a name cannot find again.",
        f"Give it with --{flag} file.py:Name, or {flag}=... in Python.",
    )


def no_such_member(module: ModuleType, where: str, member: str) -> InputError:
    public = [name for name in vars(module) if not name.startswith("_")]
    return unknown("name", member, public, f"{where} must define that class or function.")
