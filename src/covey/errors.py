"""The exceptions that users meet, and the wording they share."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class InputError(ValueError):
    """Something the user gave cannot work. The message is its `cause`, and then its `cure`."""

    def __init__(self, cause: str, cure: str = "") -> None:
        super().__init__(f"{cause} {cure}" if cure else cause)
        self.cause, self.cure = cause, cure


class SettingError(InputError):
    """One setting is at fault, so whoever knows where it was written can say so."""

    def __init__(self, name: str, cause: str, cure: str = "") -> None:
        super().__init__(cause, cure)
        self.name = name

    def __reduce__(self) -> tuple[type, tuple[str, ...]]:
        return SettingError, (self.name, self.cause, self.cure)


@contextmanager
def about_setting(name: str) -> Iterator[None]:
    """Whatever is wrong with the user's input in this block is that setting's fault."""
    try:
        yield
    except InputError as error:
        raise SettingError(name, error.cause, error.cure) from error.__cause__


class RunFailed(RuntimeError):
    """Training began and then failed. The message holds the original traceback."""


class Stop(Exception):
    """Raise this from a training callback to end the run cleanly."""


def unknown(kind: str, name: str, known: Iterable[str], cure: str = "") -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    by_lowercase = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(name.lower(), by_lowercase, n=1)
    guess = f" Did you mean {by_lowercase[nearest[0]]!r}?" if nearest else ""
    cure = cure or f"Choose from: {', '.join(by_lowercase.values())}."
    return InputError(f"Unknown {kind} {name!r}.{guess}", cure)


def missing_extra(needed_by: str, extra: str) -> InputError:
    """The error for an optional dependency that is not installed."""
    return InputError(
        f"{needed_by} needs covey's {extra!r} extra. "
        f'Install it from your clone of covey with: pip install ".[{extra}]"'
    )


def require_extra(needed_by: str, extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise missing_extra(needed_by, extra)
