"""The arguments of users' code, as plain data that TOML and JSON give back unchanged.

A value that they have no form for becomes a table such as `{"$tuple": [1, 1]}`.
"""

import datetime
import re
import sys
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PurePath
from typing import Any

from covey.errors import InputError

_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset, deque)}
_TEXTS: dict[str, Callable[[str], Any]] = {
    "complex": complex,
    "Decimal": Decimal,
    "Fraction": lambda text: Fraction(*map(int, text.split("/"))),
    "date": datetime.date.fromisoformat,
    "time": datetime.time.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
}
_FIELDS: dict[str, tuple[type, tuple[str, ...]]] = {
    "range": (range, ("start", "stop", "step")),
    "slice": (slice, ("start", "stop", "step")),
    "timedelta": (datetime.timedelta, ("days", "seconds", "microseconds")),
}
_CREDENTIAL_NAME = re.compile(
    r"pass(word|wd|phrase|code)|secret|credential|token(?!s|iz)|apikey|authoriz|bearer|cookie"
    r"|webhook|connection_?str|(?<![a-z])(key|keys|auth|oauth|pass|pwd|pw|pin|pat|jwt|dsn|sig"
    r"|signature|creds?|login|licen[cs]e|session)(?![a-z])|(access|private|licen[cs]e)key"
)
_CREDENTIAL_TEXT = re.compile(
    r"://[^/\s]*@|-----BEGIN|\b(bearer|basic) \S{8}|\b(sk|pk|hf|gh[opsu]|xox.)[-_][\w-]{10}"
    r"|(?<![\w/\\.-])(?=[\w-]{0,64}\d)(?=[\w-]{0,64}[a-z])[\w-]{32,}(?![\w/\\.-])",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Withheld:
    """Stands for a value that a file does not hold, so that it must be given again."""

    hint: str = ""

    def __repr__(self) -> str:
        return self.hint or "(withheld)"


def encode_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return {name: _encode(value) for name, value in arguments.items()}
    except (TypeError, RecursionError):
        raise InputError(
            "env_args, encoder_args and bonus_args are saved with the run, so they must be data: "
            "numbers, text, None, paths, dates, arrays, or collections of those.",
            "For others, use a factory: lambda: MyEnv(...)",
        ) from None


def decode_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """It imports nothing that they name, and builds nothing larger than they are."""
    try:
        return {name: _decode(value) for name, value in arguments.items()}
    except (ArithmeticError, AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"a saved argument is malformed: {error}") from None


def shareable(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Without any that holds a credential, going by its name or its look."""
    return {n: Withheld() if _holds_credential(v, n) else v for n, v in arguments.items()}


def flat_and_shareable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """With each table's entries as `table.key`."""
    tables = {name: value for name, value in settings.items() if isinstance(value, Mapping)}
    flat = {f"{name}.{key}": item for name, table in tables.items() for key, item in table.items()}
    return shareable({name: settings[name] for name in settings if name not in tables} | flat)


def withheld_names(arguments: Mapping[str, Any]) -> list[str]:
    return [name for name, value in arguments.items() if isinstance(value, Withheld)]


def require_whole(arguments: Mapping[str, Any], cure: str) -> None:
    if names := withheld_names(arguments):
        raise InputError(
            f"{', '.join(names)} was not saved here, since it looked like a credential or was of "
            f"a class of your own. {cure.replace('NAME', names[0])}"
        )


def _holds_credential(value: Any, name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    if isinstance(value, Mapping):
        return any(_holds_credential(item, f"{name} {key}") for key, item in value.items())
    if isinstance(value, list | tuple | set | frozenset | deque):
        label = value[0] if isinstance(value, list | tuple) and len(value) == 2 else None
        name = f"{name} {label}" if isinstance(label, str) else name  # as a header is written
        return any(_holds_credential(item, name) for item in value)
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if not isinstance(value, str):  # a small number by such a name is a key on a grid
        is_long = isinstance(value, int) and abs(value) >= 1000
        return isinstance(value, Withheld) or (is_long and bool(_CREDENTIAL_NAME.search(words)))
    # A query string, a connection string or a command line has names of its own.
    inner = re.findall(r"(?<![\w-])(-*[\w-]+)[\"']?\s*[=:]|(?<![\w-])(--[\w-]+)", value.lower())
    names = " ".join([words, *("".join(groups) for groups in inner)])
    return bool(value and (_CREDENTIAL_NAME.search(names) or _CREDENTIAL_TEXT.search(value)))


def _encode(value: Any) -> Any:
    """A value of the user's own class cannot come back without importing, so it is withheld."""
    try:
        return _encode_exactly(value)
    except _OwnClass:
        return {"$withheld": repr(value)}


class _OwnClass(Exception):
    pass


def _encode_exactly(value: Any) -> Any:
    kind, name, encode = type(value), type(value).__name__, _encode_exactly
    numpy = sys.modules.get("numpy")
    if kind in (bool, int, float, str):
        return value
    if kind is list:
        return [encode(item) for item in value]
    if value is None:
        return {"$none": True}
    if isinstance(value, Withheld):
        return {"$withheld": value.hint}
    if isinstance(value, dict) and kind.__module__ in ("builtins", "collections"):
        pairs = [[encode(key), encode(item)] for key, item in value.items()]
        is_plain = all(type(key) is str and key[:1] != "$" for key, _ in pairs)
        # TOML would move any inner table to the end.
        is_flat = not any(isinstance(item, dict | list) for _, item in pairs[:-1])
        return dict(pairs) if is_plain and is_flat else {"$dict": pairs}
    if _COLLECTIONS.get(name) is kind:
        items = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        return {f"${name}": [encode(item) for item in items]}
    if numpy and isinstance(value, numpy.ndarray | numpy.generic):
        if value.dtype.kind not in "biufcSU":
            raise TypeError(name)
        dtype = value.dtype.kind if value.dtype.kind in "SU" else value.dtype.name
        tag = "$array" if isinstance(value, numpy.ndarray) else "$scalar"
        return {tag: [dtype, list(value.shape), encode(value.ravel().tolist())]}
    if name in _TEXTS and kind.__module__ in ("builtins", "decimal", "fractions", "datetime"):
        return {f"${name}": str(value)}
    if name in _FIELDS and kind is _FIELDS[name][0]:
        return {f"${name}": [encode(getattr(value, field)) for field in _FIELDS[name][1]]}
    if kind is bytes:
        return {"$bytes": value.hex()}
    if isinstance(value, PurePath):
        return {"$path": str(value)}
    if isinstance(value, int | float | str | list | tuple | dict) or hasattr(kind, "__members__"):
        raise _OwnClass
    raise TypeError(name)


def _decode(data: Any) -> Any:
    if isinstance(data, list):
        return [_decode(item) for item in data]
    if not isinstance(data, dict):
        return data
    if len(data) == 1:
        [(tag, content)] = data.items()
        match tag[1:] if tag[:1] == "$" else None:
            case "none":
                return None
            case "withheld":
                return Withheld(str(content))
            case "dict":
                return dict(_decode(content))
            case "bytes":
                return bytes.fromhex(content)
            case "path":
                return Path(content)
            case "array" | "scalar":
                import numpy

                dtype, shape, values = _decode(content)
                if not re.fullmatch(r"[SU]|bool|(u?int|float|complex)\d+", dtype):
                    raise TypeError(dtype)
                array = numpy.array(values, dtype).reshape(shape)
                return array if tag == "$array" else array[()]
            case name if name in _COLLECTIONS:
                return _COLLECTIONS[name](_decode(list(content)))
            case name if name in _TEXTS:
                return _TEXTS[name](content)
            case name if name in _FIELDS:
                return _FIELDS[name][0](*_decode(list(content)))
    return {key: _decode(item) for key, item in data.items()}
