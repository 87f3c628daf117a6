"""From a Gymnasium id, current or retired, to its registration."""

import dataclasses
import re
import tomllib
from importlib import resources
from importlib.util import find_spec

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from covey.errors import missing_extra, unknown

_PLAINLY_ATARI = re.compile(r"ALE/.*|.*(NoFrameskip|Deterministic)-v\d")


def find_spec_of(env_id: str) -> tuple[EnvSpec, list[str]]:
    """The registration that `env_id` means, and a line for the user if it goes by another id."""
    if env_id not in gym.registry:
        if find_spec("ale_py"):
            import ale_py  # registers the Atari ids

            ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)  # or it prints a banner
        elif _PLAINLY_ATARI.fullmatch(env_id):
            raise missing_extra(env_id, "atari")
    found = _find_retired(env_id) or _find_registered(env_id)
    if found is None:
        cure = "Give a Gymnasium id, file.py:Name or package.module:Name."
        if not find_spec("ale_py"):
            cure += f" {missing_extra('An Atari game', 'atari')}"
        raise unknown("environment", env_id, gym.registry, cure)
    return found


def _find_registered(env_id: str) -> tuple[EnvSpec, list[str]] | None:
    if env_id in gym.registry:
        return gym.registry[env_id], []
    versions = [spec for spec in gym.registry.values() if spec.id == f"{env_id}-v{spec.version}"]
    if not versions:
        return None
    latest = max(versions, key=lambda spec: spec.version or 0)
    return latest, [f"{env_id} names no version; using the latest, {latest.id}."]


def _find_retired(env_id: str) -> tuple[EnvSpec, list[str]] | None:
    table = tomllib.loads(resources.files(__package__).joinpath("retired.toml").read_text("utf-8"))
    for entry in table["retired"]:
        match = re.fullmatch(entry["id"], env_id)
        if match and (spec := gym.registry.get(match.expand(entry["now"]))):
            args = entry.get("args", {})
            how = spec.id + "".join(f" with {key}={value}" for key, value in args.items())
            note = f"{env_id} is a retired id; using {how}. {entry.get('remark', '')}".strip()
            return dataclasses.replace(spec, kwargs=spec.kwargs | args), [note]
    return None
