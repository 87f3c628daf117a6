"""Which source files a Python file imports, found without running it."""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path


def is_users(path: Path) -> bool:
    """Whether it lies outside Python's library, the installed packages and covey."""
    return not any(map(path.is_relative_to, _installed()))


def users_files(files: Iterable[Path]) -> set[Path]:
    """Those of them that are the user's, and all of the user's that they import, even lazily."""
    roots = [root for root in (Path(entry).absolute() for entry in sys.path) if is_users(root)]
    own = [file for file in files if file.suffix == ".py" and is_users(file) and file.is_file()]
    return with_imports(own, roots)


def with_imports(files: Iterable[Path], roots: Sequence[Path]) -> set[Path]:
    """`files`, what of the user's they import from `roots`, and each package's `__init__.py`."""
    found, waiting = set[Path](), list(files)
    while waiting:
        if (file := waiting.pop()) in found or not is_users(file):
            continue
        found.add(file)
        for level, parts in _imports(file.read_bytes()):
            for root in file.parents[level - 1 : level] if level else roots:
                depths = range(not level, len(parts) + 1)
                waiting += (
                    source for n in depths for source in _sources(root.joinpath(*parts[:n]))
                )
    return found


def _sources(module: Path) -> Iterator[Path]:
    return filter(Path.is_file, (Path(f"{module}.py"), module / "__init__.py"))


@lru_cache(256)
def _imports(source: bytes) -> list[tuple[int, list[str]]]:
    """Each as its leading dots and its dotted name."""
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # it could not be imported either
        return []
    found = []
    for node in nodes:
        if isinstance(node, ast.Import):
            found += [(0, alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parts = node.module.split(".") if node.module else []
            found += [(node.level, parts), *((node.level, [*parts, a.name]) for a in node.names)]
    return found


@cache
def _installed() -> list[Path]:
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return [*map(Path, folders), Path(__file__).parents[1]]
