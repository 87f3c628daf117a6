"""From what the user asked for to every setting of a run."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gymnasium.spaces import Discrete

from covey import presets
from covey.envs.atari.rules import Rules, is_atari
from covey.envs.atari.settings import AtariSettings
from covey.envs.source import EnvLike, find_source
from covey.envs.task import Task
from covey.errors import InputError, unknown
from covey.methods.registry import find_method
from covey.runs.settings import RunSettings
from covey.settings import build, declared, flatten
from covey.spaces import ActionDecoder, ObservationReader, Spaces
from covey.system import usable_cores

_MOST_DEFAULT_WORKERS = 4  # with more, gradients are too stale for the tuned rates


@dataclass(frozen=True)
class Config:
    """Everything about a run, checked and resolved."""

    task: Task
    run: RunSettings
    method_settings: Any
    workers: int
    sync: str
    seed: int
    notes: list[str]
    """What the user should know of how the environment is read."""

    def values(self) -> dict[str, Any]:
        """Every setting by name. Given these, `resolve` makes the same config."""
        atari = flatten(self.task.atari) if self.task.atari else {}
        return flatten(self.run) | flatten(self.method_settings) | atari


def resolve(env: EnvLike, env_args: Mapping[str, Any], given: Mapping[str, Any]) -> Config:
    """Lay the `given` settings over the preset's, and those over the defaults."""
    asked = build(RunSettings, given)
    method_group = find_method(asked.method).settings
    groups = (RunSettings, method_group, AtariSettings)
    known = [each.name for group in groups for each in declared(group)]
    for name in given:
        if name not in known:
            raise unknown("setting", name, known, "`covey list settings` shows them all.")

    source = find_source(env, env_args)
    spaces, on_atari = source.spaces(), is_atari(source)
    if not on_atari:
        _refuse_atari_settings(given, source.name)
    traits = {source.name, *_traits(spaces), *["atari"] * on_atari}
    values = presets.settings_for(asked.preset, asked.method, traits)
    if asked.time is not None:  # either limit replaces the default budget
        values.pop("steps", None)
    if asked.sync == "local":
        values["workers"] = 1
    values |= {name: value for name, value in given.items() if value is not None}

    run = build(RunSettings, values)
    workers = run.workers or min(usable_cores(), _MOST_DEFAULT_WORKERS)
    sync = run.sync or ("local" if workers == 1 else "hogwild")
    seed = secrets.randbelow(10**6) if run.seed is None else run.seed
    if sync == "local" and workers > 1:
        raise InputError(f"--sync local runs one worker, not {workers}. Use --sync hogwild.")
    run = build(RunSettings, values | {"workers": workers, "sync": sync, "seed": seed})

    atari = build(AtariSettings, values) if on_atari else None
    notes = [*source.notes]
    if atari:
        notes.append(f"Atari: {Rules.of(source, atari).describe()}.")
    for field in ObservationReader(spaces.observation).left_out:
        notes.append(f"{field.name} is left out: covey cannot learn from {field.space}.")
    task = Task(source, spaces, atari)
    return Config(task, run, build(method_group, values), workers, sync, seed, notes)


def _traits(spaces: Spaces) -> set[str]:
    """What presets know an environment by. Spaces that covey cannot use are refused here."""
    ActionDecoder(spaces.action)
    fields = ObservationReader(spaces.observation).fields
    return {
        "any",
        "images" if any(field.image_shape for field in fields) else "vectors",
        "discrete" if isinstance(spaces.action, Discrete) else "continuous",
    }


def _refuse_atari_settings(given: Mapping[str, Any], env_name: str) -> None:
    for each in declared(AtariSettings):
        if each.name in given:
            raise InputError(
                f"{each.name} applies only to an Atari id seen through its colour screen, which "
                f"{env_name} is not. Leave it out, or preprocess with Gymnasium's wrappers."
            )
