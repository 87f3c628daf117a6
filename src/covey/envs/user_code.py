"""Importing what `file.py:Name` or `package.module:Name` names."""

import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from covey.errors import InputError


def split_reference(reference: str) -> tuple[str, str]:
    r"""(file or module, name). The last colon divides them, as `C:\sim\arm.py:Arm` needs."""
    where, _, name = reference.rpartition(":")
    return where, name


def import_source(where: str) -> ModuleType:
    """Import a Python file, or a module from the installed ones or the current folder."""
    is_file = where.endswith(".py")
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
    # The prefix keeps a file such as random.py from replacing the module of that name.
    spec = importlib.util.spec_from_file_location(f"covey_user_{path.stem}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
