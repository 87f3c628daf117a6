"""From what the user asked for to every setting of a run."""

import math
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from covey import presets
from covey.envs.atari.rules import Rules, is_atari
from covey.envs.atari.settings import AtariSettings
from covey.envs.fitting import ordered_like, require_fit
from covey.envs.probe import probe
from covey.envs.source import EnvLike, find_source
from covey.envs.task import Task, policy_spaces
from covey.errors import InputError, SettingError, unknown
from covey.methods.bonus import BonusSettings
from covey.methods.budget import Budget
from covey.methods.method import Parts
from covey.methods.pseudo_counts import DENSITY_MODELS
from covey.methods.registry import METHODS, MethodEntry, find_method
from covey.nets import Blueprint, NetworkSettings
from covey.nets.variants import Variant
from covey.optim import OptimizerSettings
from covey.runs.config import Config
from covey.runs.settings import BUDGET_FOLLOWERS, RunSettings
from covey.runs.sync_choice import choose_sync, require_sendable
from covey.runs.warm_start import WarmStart
from covey.runtime.central import require_device
from covey.runtime.settings import (
    CentralSettings,
    ClusterSettings,
    RecoverySettings,
    ServerSettings,
)
from covey.runtime.watchdog import watched
from covey.settings import build, declared
from covey.spaces import ActionDecoder, ObservationReader, Spaces
from covey.system import usable_cores
from covey.user_code import Plugin, find_plugin

COMMON_GROUPS = (
    RunSettings,
    RecoverySettings,
    NetworkSettings,
    OptimizerSettings,
    BonusSettings,
    CentralSettings,
    ServerSettings,
    ClusterSettings,
)
"""The settings that every method takes, beside its own and Atari's."""

_PLUG_INS = ("method", "encoder", "bonus")
_FEWEST_JOINTS = 3
_MOST_DEFAULT_WORKERS = 4  # more have not been timed on cores of their own


def resolve(
    env: EnvLike,
    env_args: Mapping[str, Any],
    given: Mapping[str, Any],
    trained: Spaces | None = None,
) -> Config:
    """Lay the `given` settings over the preset's, and those over the defaults.

    A plug-in may be given as the object itself, in place of its name. A run that goes on gives the
    spaces that it was `trained` on.
    """
    given = {name: value for name, value in given.items() if value is not None}
    references = {name: given[name] for name in _PLUG_INS if name in given}
    objects = {name: "<object>" for name, each in references.items() if _is_object(each)}
    asked = build(RunSettings, given | objects)
    with _about("init_from"):
        start = WarmStart.load(asked.init_from, references) if asked.init_from else None
    with _about("env"):
        source = find_source(env, env_args)
    on_atari = is_atari(source)
    usual = (start and start.method) or presets.method_of(asked.preset)
    with _about("method"):
        method = find_method(references.get("method") or usual or ("a3c" if on_atari else "ppo"))
    _require_known(given, method, on_atari, source.name)

    with watched(build(RecoverySettings, given).worker_timeout):
        spaces, notes, is_masked, is_simulation, fingerprint = probe(source, not trained)
    if trained:
        require_fit(source.name, spaces, trained, "the run's own")
    if earlier := trained or (start and start.model.raw_spaces):
        spaces = ordered_like(spaces, earlier)
    given = {**(start.settings if start else {}), **method.fixed, **given}
    values = _with_preset(given, asked, method, {source.name, *_traits(spaces, on_atari)})
    encoder = _find_part("encoder", values) or (start.encoder if start else None)
    bonus = values["bonus"] if _counts_frames(values) else _find_part("bonus", values)
    values |= {"method": method.name, "init_from": start and str(start.path)}
    values |= {each.kind: each.name for each in (encoder, bonus) if isinstance(each, Plugin)}

    central = build(CentralSettings, values)
    with _about("device"):
        require_device(central.device)
    run = build(RunSettings, values)
    workers = run.workers or min(usable_cores(), _MOST_DEFAULT_WORKERS)
    cluster, optimization = build(ClusterSettings, values), build(OptimizerSettings, values)
    cluster = replace(
        cluster, ship=tuple(str(Path(each).expanduser().absolute()) for each in cluster.ship)
    )
    sync = choose_sync(run.sync, method, workers, central.device, bool(cluster.cluster))
    require_sendable(sync, bool(cluster.cluster), optimization, bonus)
    seed = secrets.randbelow(10**6) if run.seed is None else run.seed
    run = replace(run, workers=workers, sync=sync, seed=seed)

    atari = build(AtariSettings, values) if on_atari else None
    notes = [*source.notes, *notes]
    if atari:
        notes.append(f"Atari: {Rules.of(source, atari).describe()}.")
    settings = build(method.method_class.Settings, values)
    blueprint = Blueprint(
        policy_spaces(spaces, atari),
        build(NetworkSettings, values),
        method.planning(settings),
        encoder,
        method.head_owner,
        Variant.asked_by(settings),
    )
    notes += method.notes(blueprint.spaces)
    parts = Parts(
        blueprint,
        optimization,
        run.envs_per_worker,
        workers,
        atari.frame_stack if atari else 1,
        bonus,
        build(BonusSettings, values),
        start.weights_for(blueprint) if start else None,
        Budget(run.steps or math.inf, run.follow_budget, is_warm_start=bool(start)),
    )
    task = Task(source, spaces, atari, is_masked, is_simulation, fingerprint)
    recovery, server = build(RecoverySettings, values), build(ServerSettings, values)
    return Config(
        task,
        run,
        method,
        settings,
        parts,
        central,
        recovery,
        server,
        cluster,
        workers,
        sync,
        seed,
        notes,
    )


def overlay(from_file: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """New workers, or a device, cluster or sync mode, free what cannot go with them."""
    freed = set()
    if "workers" in given and from_file.get("sync") == "local":
        freed = {"sync"}
    elif given.get("sync") == "local":
        freed = {"workers"}
    on_cluster = given.get("cluster", "none") != "none"
    needs_one_machine = from_file.get("sync") in ("local", "hogwild")
    if given.get("device", "cpu") != "cpu" or (on_cluster and needs_one_machine):
        freed.add("sync")
    kept = {name: value for name, value in from_file.items() if name not in freed}
    if isinstance(followers := kept.get("follow_budget"), list):  # a count that is given holds
        kept["follow_budget"] = [name for name in followers if name not in given]
    return kept | dict(given)


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise SettingError(name, str(error)) from error.__cause__


def _find_part(kind: str, values: Mapping[str, Any]) -> Plugin | None:
    if kind not in values:
        return None
    with _about(kind):
        return find_plugin(kind, values[kind], values.get(f"{kind}_args"))


def _counts_frames(values: Mapping[str, Any]) -> bool:
    """Whether the bonus is a built-in one."""
    name = values.get("bonus")
    if not isinstance(name, str) or ":" in name or name.startswith("<") or name.endswith(".py"):
        return False
    if name not in DENSITY_MODELS:
        cure = f"Choose from {', '.join(DENSITY_MODELS)}, or name your own as file.py:Name."
        raise SettingError("bonus", str(unknown("bonus", name, DENSITY_MODELS, cure)))
    if values.get("bonus_args"):
        raise SettingError(
            "bonus_args", f"{name} takes no bonus_args. Use density_size and density_levels."
        )
    return True


def _is_object(reference: Any) -> bool:
    return callable(reference) or hasattr(reference, "reward")


def _require_known(
    given: Mapping[str, Any], method: MethodEntry, on_atari: bool, env_name: str
) -> None:
    def names(*groups: type) -> list[str]:
        return [each.name for group in groups for each in declared(group)]

    known = names(*COMMON_GROUPS, method.method_class.Settings)
    for name in given:
        if name in known or (on_atari and name in names(AtariSettings)):
            continue
        owners = [key for key, each in METHODS.items() if name in names(each.method_class.Settings)]
        if name in names(AtariSettings):
            message = (
                f"{name} applies only to an Atari id seen through its colour screen, which "
                f"{env_name} is not. Leave it out, or preprocess with Gymnasium's wrappers."
            )
        elif owners:
            message = (
                f"{name} is a setting of {', '.join(owners)}, not of {method.name}. "
                f"Leave it out, or use --method {owners[0]}."
            )
        else:
            cure = "`covey list settings` shows them all."
            message = str(unknown("setting", name, known + names(AtariSettings), cure))
        raise SettingError(name, message)


def _traits(spaces: Spaces, on_atari: bool) -> set[str]:
    """What presets know an environment by."""
    fields = ObservationReader(spaces.observation).fields
    numbers = ActionDecoder(spaces.action).numbers
    return {
        "any",
        "images" if any(field.image_shape for field in fields) else "vectors",
        "continuous" if numbers else "discrete",
        *["joints"] * (numbers >= _FEWEST_JOINTS),
        *["atari"] * on_atari,
    }


def _with_preset(
    given: Mapping[str, Any], asked: RunSettings, method: MethodEntry, traits: set[str]
) -> dict[str, Any]:
    for name, value in method.fixed.items():
        if given[name] != value:
            freer = (each for each in method.family[::-1] if name not in METHODS[each].fixed)
            raise SettingError(
                name,
                f"{method.name} always has {name}={value}. Use --method {next(freer, 'ppo')}.",
            )
    if build(NetworkSettings, given).recurrent:
        traits = traits | {"recurrent"}
    if _counts_frames(given):
        traits = traits | {"pseudo-counts"}
    if asked.init_from:
        traits = traits | {"warm-start"}
    values = presets.settings_for(asked.preset, method.family, traits)
    own = {each.name for each in declared(method.method_class.Settings)} - set(given)
    values.setdefault("follow_budget", [name for name in BUDGET_FOLLOWERS if name in own])
    if asked.time is not None:  # either limit replaces the default budget
        values.pop("steps", None)
    if (
        given.get("cluster", "none") != "none"
    ):  # a preset's one worker is for cheap environments on a laptop
        values.pop("workers", None)
    if asked.sync == "local" or method.has_one_worker:
        values["workers"] = 1
    return values | dict(given)
