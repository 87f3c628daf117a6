"""`config.toml`: a run's settings, written so that `--config` can read them back."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from covey.errors import InputError
from covey.runs.files import require_known_format

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ConfigFile:
    env: str | None = None
    env_args: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)

    def to_text(self) -> str:
        values = {"format_version": FORMAT_VERSION, "env": self.env, **self.settings}
        if self.env_args:  # an empty table would swallow the settings that a user adds below it
            values["env_args"] = self.env_args
        try:
            return tomli_w.dumps(values)
        except TypeError:
            raise InputError(
                "env_args are saved with the run, so they must be numbers, text, booleans, or "
                "lists or dictionaries of those. For others, use a factory: lambda: MyEnv(...)"
            ) from None

    @classmethod
    def read(cls, path: Path) -> "ConfigFile":
        try:
            values = tomllib.loads(path.read_text("utf-8-sig"))
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f'{path} is not valid TOML: {error}. Lines read like lr = 0.001 or env = "Name-v0".'
            ) from None
        require_known_format(path, values.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
        env, env_args = values.pop("env", None), values.pop("env_args", {})
        if not isinstance(env, str | None) or not isinstance(env_args, dict):
            raise InputError(f"In {path}, env must be text and env_args must be a table.")
        for name, value in values.items():
            if isinstance(value, dict):
                raise InputError(
                    f"{path} has a table [{name}]. Settings go at the top, under no heading; "
                    "[env_args] is the only table."
                )
        return cls(env, env_args, values)
