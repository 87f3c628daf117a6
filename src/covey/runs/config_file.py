"""`config.toml`: a run's settings, written so that `--config` can read them back."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from covey.errors import InputError, SettingError
from covey.runs.files import read_text, require_known_format

FORMAT_VERSION = 1
_TABLES = ("env_args", "encoder_args", "bonus_args")


@dataclass(frozen=True)
class ConfigFile:
    env: str | None = None
    env_args: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    path: Path | None = field(default=None, compare=False)
    text: str = field(default="", compare=False)

    def to_text(self) -> str:
        values = {"format_version": FORMAT_VERSION, "env": self.env, **self.settings}
        if self.env_args:  # an empty table would swallow the settings that a user adds below it
            values["env_args"] = self.env_args
        try:
            return tomli_w.dumps(values)
        except TypeError:
            raise InputError(
                f"{', '.join(_TABLES)} are saved with the run, so they must be numbers, text, "
                "booleans, or lists or dictionaries of those. For others, use a factory: "
                "lambda: MyEnv(...)"
            ) from None

    @contextmanager
    def blamed(self, overridden: Collection[str]) -> Iterator[None]:
        """Add the file and line to an error about one of this file's settings."""
        try:
            yield
        except SettingError as error:
            is_ours = bool(self.env) if error.name == "env" else error.name in self.settings
            if error.name in overridden or not is_ours:
                raise
            raise InputError(f"{self._place(error.name)}: {error}") from None

    def _place(self, name: str) -> str:
        """tomllib keeps no positions, but a key begins its line."""
        key = re.search(rf"""(?m)^[ \t\[]*["']?{re.escape(name)}["']?[ \t]*[=.\]]""", self.text)
        line = self.text.count("\n", 0, key.start()) + 1 if key else 1
        return f"{self.path}, line {line}"

    @classmethod
    def read(cls, path: Path) -> "ConfigFile":
        return cls.parse(read_text(path), path)

    @classmethod
    def parse(cls, text: str, path: Path) -> "ConfigFile":
        try:
            values = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f"{path} is not valid TOML: {error}. {_show_line(text, error)}"
                'Lines read like lr = 0.001 or env = "Name-v0", with plain spaces and quotes.'
            ) from None
        require_known_format(path, values.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
        env, env_args = values.pop("env", None), values.pop("env_args", {})
        file = cls(env, env_args, values, path, text)
        if not isinstance(env, str | None):
            raise InputError(f'{file._place("env")}: env must be text, as in env = "Name-v0".')
        if not isinstance(env_args, dict):
            raise InputError(f"{file._place('env_args')}: env_args must be a table, [env_args].")
        for name, value in values.items():
            if isinstance(value, dict) and name not in _TABLES:
                raise InputError(
                    f"{file._place(name)}: there is a table [{name}]. Settings go at the top, "
                    f"under no heading; the only tables are {', '.join(_TABLES)}."
                )
        return file


def _show_line(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Escaped, since a no-break space or a curly quote looks right in an editor."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    return f"That line is {line[:100]!a}. " if line else ""
