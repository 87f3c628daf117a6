"""Writing to a terminal, which obeys control characters and may go away."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

# C0 but for tab and newline, C1, the marks that reorder text, and halves of surrogate pairs.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """With control characters spelled out, so that the user's text stays text."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def shell_word(text: str) -> str:
    """As a command that we print must have it."""
    if sys.platform == "win32" and shlex.quote(text) != text:
        # Both of its shells take double quotes, but only PowerShell's single ones expand nothing.
        is_inert = not set(text) & set('"$%`')
        return printable(f'"{text}"' if is_inert else "'" + text.replace("'", "''") + "'")
    if printable(text) == text and "\n" not in text:
        return shlex.quote(text)
    escaped = repr(os.fsencode(text) + b'"')[2:-2]  # with both quotes, repr escapes the single one
    return f"$'{escaped}'"


@contextmanager
def unbreakable_output() -> Iterator[None]:
    """A closed pipe or terminal must not end a run, whether covey or the user's code writes."""
    out: Any = sys.stdout and _Unbreakable(sys.stdout)
    err: Any = sys.stderr and _Unbreakable(sys.stderr)
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        finally:
            for stream in filter(None, (out, err)):
                stream.flush()


class _Unbreakable:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with self._surviving():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._surviving():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except BlockingIOError:
            pass
        except OSError:  # what is still in its buffer would fail again at exit
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())
