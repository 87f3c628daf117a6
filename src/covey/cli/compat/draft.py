"""What the tables are made of, and the covey command that they fill in."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

from covey.errors import InputError, unknown

Edit: TypeAlias = Callable[["Draft", str], None]
"""Takes the flag's name too."""
Meaning: TypeAlias = str | Edit | Mapping[str, Any]

_FRAMES_A_STEP = 4


@dataclass(frozen=True)
class Flag:
    spellings: str
    """The current one first. One with no dash is a config file's key alone."""
    meaning: Meaning | None = None
    """None: the tool's `finish` reads it."""
    values: int | str = 1
    """As argparse's `nargs`."""
    cure: str = ""

    @property
    def name(self) -> str:
        return self.spellings.split()[0]


@dataclass(frozen=True)
class Tool:
    name: str
    """Also its preset's."""
    flags: Sequence[Flag]
    departures: str
    env: str | None = None
    seed: int | None = None
    finish: Callable[["Draft"], None] = lambda _: None
    config_suffixes: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    """If its commands look like covey's: the flags that nobody would guess, which tell them."""

    @property
    def spellings(self) -> dict[str, Flag]:
        return {name: flag for flag in self.flags for name in flag.spellings.split()}


@dataclass
class Draft:
    tool: Tool
    old: dict[str, Any]
    """The tool's flags, by name: text, a list of texts, or True."""
    own: dict[str, list[str]]
    """covey's flags, which may stand among them and override them."""
    named_env: str | None
    places: Mapping[str, str]
    """How the user wrote each of `old`, and where."""
    command: str = "train"
    settings: dict[str, Any] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    """The flag behind each setting."""
    used: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    episode_cap: float | None = None
    folder: str | None = None
    resumes_by_itself: bool = False
    wants_window: bool = False
    wants_video: bool = False
    episodes: float | None = None
    samples: bool = False

    @property
    def env(self) -> str | None:
        return self.named_env or self.settings.get("env") or self.tool.env

    @property
    def method(self) -> str:
        from covey.config import presets

        usual = self.settings.get("method") or presets.read(self.tool.name).method
        return str(self.own.get("--method", [usual])[-1])

    @cached_property
    def on_atari(self) -> bool:
        from covey.envs.atari.rules import is_atari
        from covey.envs.source import find_source, names_user_code

        return bool(
            self.env and not names_user_code(self.env) and is_atari(find_source(self.env, {}))
        )

    def apply(self, flag: Flag, meaning: Meaning | None) -> None:
        if isinstance(meaning, str):
            self.set(flag.name, **{meaning: self.text(flag.name)})
        elif isinstance(meaning, Mapping):
            outcome = meaning[self.choice(flag.name, *meaning, cure=flag.cure)]
            (to(**outcome) if isinstance(outcome, dict) else outcome)(self, flag.name)
        elif meaning:
            self.used.add(flag.name)
            meaning(self, flag.name)

    def set(self, source: str, **settings: Any) -> None:
        self.settings |= settings
        self.sources |= dict.fromkeys(settings, source)

    def say(self, flag: str, words: str) -> None:
        self.notes.append(f"{self.places[flag]} {words}.")

    def cap_episodes(self, steps: float) -> None:
        self.episode_cap = min(steps, self.episode_cap or steps)

    def cap_flags(self) -> list[str]:
        """An old cap only ever shortened an episode, but covey's replaces the id's own."""
        from covey.envs.source import find_source

        assert self.env is not None
        if self.episode_cap is None:
            return []
        spec: Any = find_source(self.env, {}).maker
        if not hasattr(spec, "max_episode_steps"):
            self.notes.append("Episodes are not capped. Give your environment its own time limit.")
            return []
        name, cap, own = "max_episode_steps", int(self.episode_cap), spec.max_episode_steps
        if self.on_atari:
            name, cap = "max_num_frames_per_episode", cap * _FRAMES_A_STEP
            own = spec.kwargs.get(name)
        return [] if own and own <= cap else ["--env-arg", f"{name}={cap}"]

    def workers(self, default: int) -> float:
        text = self.own.get("--workers", [self.settings.get("workers", default)])[-1]
        return _as_number(text, "The number of workers", positive=True)

    def text(self, flag: str) -> str | None:
        self.used.add(flag)
        if isinstance(value := self.old.get(flag), list):
            raise InputError(f"{self.places[flag]} takes one value, not a list.")
        return None if value is None else str(value)

    def choice(self, flag: str, *choices: str, cure: str = "") -> str:
        """The first, if the flag is not given."""
        value = self.text(flag) or choices[0]
        if value not in choices:
            raise InputError(f"{self.places[flag]}: {unknown('value', value, choices, cure)}")
        return value

    def switch(self, flag: str, default: bool) -> bool:
        value = (self.text(flag) or str(default)).lower()
        if value not in ("true", "false"):
            raise InputError(f"{self.places[flag]} must be true or false.")
        return value == "true"

    def number(self, flag: str, default: float, positive: bool = False) -> float:
        text = self.text(flag)
        return default if text is None else _as_number(text, self.places[flag], positive)

    def numbers(self, flag: str) -> list[float]:
        self.used.add(flag)
        values = self.old[flag] if isinstance(self.old[flag], list) else [self.old[flag]]
        return [_as_number(text, self.places[flag], True) for text in values or [""]]


def _as_number(text: Any, name: str, positive: bool) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number) or (positive and number <= 0):
        raise InputError(f"{name} must be a number{' above 0' * positive}, not {text!r}.")
    return int(number) if number.is_integer() else number


@dataclass(frozen=True)
class Note:
    """The flag changes nothing, and the user is told."""

    words: str

    def __call__(self, draft: Draft, flag: str) -> None:
        draft.say(flag, self.words)


def to(**settings: Any) -> Edit:
    return lambda draft, flag: draft.set(flag, **settings)


def noted(meaning: Meaning, words: str) -> Edit:
    def edit(draft: Draft, flag: str) -> None:
        draft.apply(Flag(flag), meaning)
        draft.say(flag, words)

    return edit


def episode_cap(draft: Draft, flag: str) -> None:
    draft.cap_episodes(draft.number(flag, 0, positive=True))


def plays(how: str) -> Edit:
    """`how` is "eval", "resume", "window" or "video". A test that restores is still a test."""

    def edit(draft: Draft, _: str) -> None:
        draft.wants_window |= how == "window"
        draft.wants_video |= how == "video"
        if how == "eval" or (how == "resume" and draft.command == "train"):
            draft.command = how

    return edit
