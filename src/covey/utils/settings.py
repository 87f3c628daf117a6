"""Settings are frozen dataclass fields, declared once with `setting`.

Flags, validation, `config.toml` and `covey list settings` all come from those declarations. The
code keeps settings in groups, but users see one flat list of names.
"""

import ast
import dataclasses
import json
import math
import re
import tomllib
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from types import UnionType
from typing import Any, NamedTuple, SupportsFloat, TypeVar

import msgspec

from covey.errors import InputError, SettingError, unknown

Group = TypeVar("Group")

_COUNT_UNITS = {"": 1, "k": 10**3, "m": 10**6}
_SECOND_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}
_UNIONS = (UnionType, typing.Union)
_LARGEST_INTEGER = 2**63 - 1  # what TOML can hold


class Need(NamedTuple):
    """What another setting must be, in a run that has it, for this one to have any effect."""

    name: str
    words: str
    is_met: Callable[[Any], bool]


def when(name: str, *values: object) -> Need:
    words = " or ".join(f"{name}={as_typed(value)}" for value in values)
    return Need(name, words, values.__contains__)


@dataclass(frozen=True)
class Setting:
    """One declared setting. Bounds apply to every number in a list."""

    name: str
    kind: Any
    default: Any
    help: str = ""
    low: float | None = None
    above: float | None = None
    high: float | None = None
    below: float | None = None
    choices: tuple[str, ...] = ()
    parse: Callable[[Any], Any] | None = None
    needs: Sequence[Need] = ()
    is_key: bool = False

    def check(self, value: Any) -> Any:
        """Return `value` as the declared type, or raise an error that says what is allowed."""
        try:
            value = self._checked_items(self.parse(value) if self.parse else value)
            return msgspec.convert(value, self.kind, strict=False)
        except InputError as error:
            raise SettingError(self.name, error.cause, error.cure) from None
        except (ValueError, ArithmeticError, msgspec.ValidationError):
            about = f" ({self.help})" if self.help else ""
            raise SettingError(
                self.name, f"{self.name} must be {self.allowed}, but it is {value!r}.{about}"
            ) from None

    @property
    def allowed(self) -> str:
        """The accepted values, in words."""
        if self.choices:
            how_many = "any" if typing.get_origin(self.kind) is tuple else "one"
            return f"{how_many} of {', '.join(self.choices)}"
        bounds = {
            "at least": self.low,
            "above": self.above,
            "at most": self.high,
            "below": self.below,
        }
        limits = " and ".join(f"{word} {at:,}" for word, at in bounds.items() if at is not None)
        return _describe(self.kind) + (f", {limits}" if limits else "")

    def _checked_items(self, value: Any) -> Any:
        """With its numbers read and within bounds, and its words among the choices."""
        if isinstance(value, list | tuple):
            return [self._checked_items(item) for item in value]
        if isinstance(value, str) and self.choices and value not in self.choices:
            raise unknown(self.name, value, self.choices)
        if isinstance(value, str) and _holds_numbers(self.kind):
            value = _quantity(value, _COUNT_UNITS)
        if isinstance(value, bool) or not isinstance(value, SupportsFloat):
            return value
        number: Any = value
        number = (
            int(number) if number % 1 == 0 and abs(number) <= _LARGEST_INTEGER else float(number)
        )
        if not (
            math.isfinite(number)
            and (self.low is None or number >= self.low)
            and (self.above is None or number > self.above)
            and (self.high is None or number <= self.high)
            and (self.below is None or number < self.below)
        ):
            raise ValueError
        return number


def setting(default: Any, help: str, **rules: Any) -> Any:
    """Declare a dataclass field as a setting. `rules` are the optional fields of `Setting`."""
    return dataclasses.field(default=default, metadata={"help": help, **rules})


def key_setting(default: Any, help: str, **rules: Any) -> Any:
    """One of the few that a user should look at first."""
    return setting(default, help, is_key=True, **rules)


def declared(*groups: type) -> Iterator[Setting]:
    """Every setting of those groups."""
    return chain.from_iterable(map(_declared_in, groups))


@lru_cache(256)
def _declared_in(group: type) -> list[Setting]:
    kinds, fields = typing.get_type_hints(group), dataclasses.fields(group)
    return [Setting(one.name, kinds[one.name], one.default, **one.metadata) for one in fields]


def build(group: type[Group], values: Mapping[str, Any]) -> Group:
    """Make a group from the entries of `values` that it declares, checking each."""
    return group(
        **{
            setting.name: setting.check(values[setting.name])
            for setting in declared(group)
            if setting.name in values
        }
    )


def flatten(group: Any) -> dict[str, Any]:
    """The inverse of `build`. Unset values are left out, as TOML has no null."""
    return {name: value for name, value in vars(group).items() if value is not None}


def parse_value(text: str) -> Any:
    """A value typed on the command line: TOML or a Python literal if it parses, else text."""
    with suppress(tomllib.TOMLDecodeError, RecursionError):
        return tomllib.loads(f"value = {text}")["value"]
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        tree = ast.parse(
            re.sub(r"""("[^"]*"|'[^']*')|\b(true|false)\b""", _capitalized, text), mode="eval"
        )
        value = ast.literal_eval(tree)
        # Without brackets, 1,000 may be a number, a pair or a name.
        if value is not ... and (text[0] == "(" or not isinstance(value, tuple)):
            return value
    return text


def _capitalized(found: re.Match[str]) -> str:
    return found[1] or found[2].capitalize()


def as_typed(value: object) -> str:
    """The inverse of `parse_value`, for settings."""
    if isinstance(value, str):
        return value
    return json.dumps(value, separators=(",", ":"), default=str, ensure_ascii=False)


def seconds(value: Any) -> Any:
    """Read `90`, `90s`, `15m` or `2h` as seconds."""
    return _quantity(value, _SECOND_UNITS) if isinstance(value, str) else value


def pair(value: Any) -> Any:
    """Let one value stand for a pair of equal ones."""
    return value if value is None or isinstance(value, list | tuple) else (value, value)


def one_or_more(value: Any) -> Any:
    """Let one value stand for a list of one."""
    if isinstance(value, list | tuple) and not value:
        raise ValueError
    return value if isinstance(value, list | tuple) else (value,)


def names(value: Any) -> Any:
    """Let `a` or `a,b` stand for a list of names, and `[a,b]`, as a shell leaves ["a","b"]."""
    if not isinstance(value, str):
        return value
    return [name.strip() for name in value.strip("[] ").split(",") if name.strip()]


def _quantity(text: str, units: Mapping[str, int]) -> Decimal:
    """A number and its unit. Decimal, since as a float 1.1k would not be a whole number."""
    parts = re.fullmatch(r"(.*?)\s*([a-z]?)", text.strip().lower())
    if parts is None or parts[2] not in units:
        raise ValueError
    return Decimal(parts[1]) * units[parts[2]]


def _holds_numbers(kind: Any) -> bool:
    return kind in (int, float) or any(map(_holds_numbers, typing.get_args(kind)))


def _describe(kind: Any, plural: bool = False) -> str:
    if typing.get_origin(kind) in _UNIONS:
        return _describe(typing.get_args(kind)[0])
    if typing.get_origin(kind) is tuple:
        items = typing.get_args(kind)
        count = "" if items[-1] is ... else f"{len(items)} "
        return f"{'lists' if plural else 'a list'} of {count}{_describe(items[0], plural=True)}"
    if kind in (int, float):
        noun = "whole number" if kind is int else "number"
        return f"{noun}s" if plural else f"a {noun}"
    if typing.get_origin(kind) is dict:
        return "a table, such as {width=32}"
    return "true or false" if kind is bool else "text"
