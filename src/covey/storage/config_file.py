"""`config.toml`: a run's settings, written so that `--config` can read them back."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w

from covey.errors import InputError, SettingError
from covey.storage.files import LARGEST_TEXT, read_text, require_known_format
from covey.storage.folder import RunFolder
from covey.storage.migrations import differences, upgrade_settings, with_later_settings
from covey.storage.origin import followed
from covey.utils.arguments import decode_arguments, encode_arguments

FORMAT_VERSION = 2
_TABLES = ("env_args", "eval_env_args", "encoder_args", "bonus_args")
_PATHS = ("method", "encoder", "bonus", "init_from", "demos")
_ALWAYS_WRITTEN = {"format_version", "preset", "workers", "envs_per_worker", "sync"}
_DEEPEST = 50
_LONG_KEY = re.compile(rf"(?m)^[ \t\[]*(?:[\w\"' -]++\.){{{_DEEPEST}}}[\w\"' .-]*+[=\]]")


@dataclass(frozen=True)
class ConfigFile:
    env: str | None = None
    env_args: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)
    path: Path | None = field(default=None, compare=False)
    text: str = field(default="", compare=False)
    is_whole: bool = field(default=False, compare=False)
    """Whether a run wrote it, so that it should have every setting."""
    notes: Sequence[str] = field(default=(), compare=False)
    """How a run from it will differ from the one that wrote it."""

    def to_text(self) -> str:
        values = {"format_version": FORMAT_VERSION, "env": self.env, **self.settings}
        if self.env_args:  # an empty table would swallow the settings that a user adds below it
            values["env_args"] = self.env_args
        values |= {name: encode_arguments(values[name]) for name in _TABLES if name in values}
        text = tomli_w.dumps(values)
        if len(text) > LARGEST_TEXT or _is_too_deep(values):
            raise InputError(
                f"{', '.join(_TABLES)} are saved with the run, and these are too large or too "
                "deeply nested for a config.",
                "Put the data in a file, and pass its path.",
            )
        return text

    def inherited(self, given: Collection[str]) -> set[str]:
        """The settings that a run wrote here, and that the user has not given again."""
        return self.settings.keys() - given if self.is_whole else set()

    @contextmanager
    def blamed(self, overridden: Collection[str]) -> Iterator[None]:
        """Add the file and line to an error about one of this file's settings."""
        try:
            yield
        except SettingError as error:
            is_ours = bool(self.env) if error.name == "env" else error.name in self.settings
            if error.name in overridden or not is_ours:
                raise
            raise InputError(f"{self._place(error.name)}: {error.cause}", error.cure) from None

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
        too_deep = InputError(f"{path} is nested over {_DEEPEST} deep, which no config needs.")
        try:
            if _LONG_KEY.search(text) or _is_too_deep(values := tomllib.loads(text)):
                raise too_deep
        except RecursionError:
            raise too_deep from None
        except ValueError as error:
            raise InputError(
                f"{path} is not valid TOML: {error}. {_show_line(text, error)}"
                'Lines read like lr = 0.001 or env = "Name-v0", with plain spaces and quotes.'
            ) from None
        is_whole = values.keys() >= _ALWAYS_WRITTEN
        version = values.pop("format_version", FORMAT_VERSION)
        require_known_format(path, version, FORMAT_VERSION)
        env, env_args = values.pop("env", None), values.pop("env_args", {})
        file = cls(env, env_args, values, path, text, is_whole)
        if not isinstance(env, str | None):
            raise InputError(f'{file._place("env")}: env must be text, as in env = "Name-v0".')
        if not isinstance(env_args, dict):
            raise InputError(f"{file._place('env_args')}: env_args must be a table, [env_args].")
        for name, value in values.items():
            if isinstance(value, dict) and name not in _TABLES:
                raise InputError(
                    f"{file._place(name)}: there is a table [{name}].",
                    "Settings go at the top, under no heading; the only tables are "
                    f"{', '.join(_TABLES)}.",
                )
        if is_whole and version == 1:
            file = replace(file, settings=upgrade_settings(values), notes=differences(values))
        elif is_whole:
            file = replace(file, settings=with_later_settings(values))
        try:
            return file._as_meant(RunFolder(path.parent))
        except ValueError as error:
            raise InputError(f"In {path}, {error}.", "Correct it, or remove it.") from None

    def _as_meant(self, folder: RunFolder) -> "ConfigFile":
        """With arguments as Python has them, and a run's paths leading into its own project."""

        def here(value: Any) -> Any:
            is_runs = isinstance(value, str) and self.is_whole
            return followed(value, folder) if is_runs else value

        settings = dict(self.settings)
        for name, value in self.settings.items():
            if name in _TABLES and isinstance(value, dict):
                settings[name] = decode_arguments(value)
            elif name == "ship" and isinstance(value, list):
                settings[name] = list(map(here, value))
            elif name in _PATHS:
                settings[name] = here(value)
        env_args = decode_arguments(self.env_args)
        return replace(self, env=here(self.env), env_args=env_args, settings=settings)


def _is_too_deep(value: Any, room: int = _DEEPEST) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return not room or any(_is_too_deep(item, room - 1) for item in inner)


def _show_line(text: str, error: ValueError) -> str:
    """Escaped, since a no-break space or a curly quote looks right in an editor."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    return f"That line is {line[:100]!a}. " if line else ""
