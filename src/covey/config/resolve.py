"""From what the user asked for to every setting of a run."""

import math
import os
import secrets
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from covey.config import presets
from covey.config.catalogue import ignored_settings, require_known, settings_of
from covey.config.layers import GIVEN, Layers, overlay
from covey.config.resolved import Config
from covey.config.settings import RunSettings
from covey.config.sync_choice import choose_sync, require_sendable
from covey.config.warm_start import WarmStart
from covey.config.width import fixed_by_env, suited_to_width, trial_width
from covey.envs.atari.rules import Rules, is_atari
from covey.envs.atari.settings import AtariSettings
from covey.envs.fitting import ordered_like, require_fit
from covey.envs.probe import probe
from covey.envs.source import EnvLike, find_source
from covey.envs.task import Task, policy_spaces
from covey.errors import InputError, SettingError, about_setting, unknown
from covey.exploration.bonus import BonusSettings
from covey.exploration.pseudo_counts import DENSITY_MODELS
from covey.methods.base import MethodSpec
from covey.methods.registry import MethodEntry, find_method
from covey.nets import NetworkSettings, PolicySpec
from covey.optim import OptimizerSettings
from covey.runtime.modes.central import require_device
from covey.runtime.process.watchdog import watched
from covey.runtime.settings import (
    CentralSettings,
    ClusterSettings,
    RecoverySettings,
    ServerSettings,
)
from covey.spaces import ActionDecoder, ObservationReader, Spaces
from covey.storage.config_file import ConfigFile
from covey.utils.budget import SHARES, Budget
from covey.utils.settings import as_typed, build
from covey.utils.system import usable_cores
from covey.utils.user_code import Plugin, find_plugin

_PLUG_INS = ("method", "encoder", "bonus")
_FEWEST_JOINTS = 3
_MOST_DEFAULT_WORKERS = 4  # more have not been timed on cores of their own


def resolve_request(
    env: EnvLike | None,
    env_args: Mapping[str, Any],
    given: Mapping[str, Any],
    config_path: str | os.PathLike[str] | None,
    inherited: Collection[str] = (),
) -> Config:
    """`resolve`, for a new run whose flags lie over a config file."""
    file = ConfigFile() if config_path is None else ConfigFile.read(Path(config_path))
    overridden = [*given, *["env"] * (env is not None)]
    env = file.env if env is None else env
    if env is None:
        raise InputError("Name an environment to train on, as in: covey train CartPole-v1")
    inherited = {*inherited, *file.inherited(given)}
    with file.blamed(overridden):
        config = resolve(
            env, {**file.env_args, **env_args}, overlay(file.settings, given), inherited
        )
    for name, source in config.sources.items():
        if source == GIVEN and name not in given:
            config.sources[name] = str(file.path)
    if file.is_whole and file.settings.get("method") == config.run.method:
        config.notes.extend(file.notes)
        config.notes.extend(
            f"{file.path} has no {name}, so it is {as_typed(value)}, the present default."
            for name, value in config.values().items()
            if name not in (*file.settings, *given, "seed")
        )
    return config


def resolve(
    env: EnvLike,
    env_args: Mapping[str, Any],
    given: Mapping[str, Any],
    inherited: Collection[str] = (),
    trained: Spaces | None = None,
) -> Config:
    """Lay the `given` settings over the preset's, and those over the defaults.

    A plug-in may be given as the object itself, in place of its name. A setting that would have no
    effect is refused, unless it is `inherited`: a run wrote it, and not the user. A run that goes
    on gives the spaces that it was `trained` on.
    """
    given = {name: value for name, value in given.items() if value is not None}
    references = {name: given[name] for name in _PLUG_INS if name in given}
    objects = {name: "<object>" for name, part in references.items() if _is_object(part)}
    asked = build(RunSettings, given | objects)
    with about_setting("init_from"):
        start = WarmStart.load(asked.init_from, references) if asked.init_from else None
    with about_setting("env"):
        source = find_source(env, env_args)
    on_atari = is_atari(source)
    usual = (start and start.method) or presets.read(asked.preset).method
    with about_setting("method"):
        method = find_method(references.get("method") or usual or ("a3c" if on_atari else "ppo"))
    require_known(given, method, on_atari, source.name)
    if on_atari:  # which names a misspelt argument better than ale-py does
        Rules.of(source, build(AtariSettings, given))

    with watched(build(RecoverySettings, given).worker_timeout):
        found = probe(source, not trained, trial_width(source, given))
    spaces, notes, is_masked, is_simulation, fingerprint, width = found
    if trained:
        require_fit(source.name, spaces, trained, "the run's own")
    if earlier := trained or (start and start.model.raw_spaces):
        spaces = ordered_like(spaces, earlier)
    _require_actions(method, spaces)

    of_env = fixed_by_env(source, width, given, inherited)
    layers = _layers(given, asked, method, start, _traits(spaces, on_atari), of_env)
    values = layers.values
    encoder = _find_part("encoder", values) or (start.encoder if start else None)
    bonus = values["bonus"] if _counts_frames(values) else _find_part("bonus", values)
    values |= {"method": method.name, "init_from": start and str(start.path)}
    values |= {part.kind: part.name for part in (encoder, bonus) if isinstance(part, Plugin)}
    central, cluster = _place_workers(layers, method)
    unused = ignored_settings(method, values)
    for name, error in unused.items():
        if name in given and name not in inherited:
            settings_of(method, on_atari)[name].check(given[name])
            raise error
        if layers.sources.get(name) not in (GIVEN, "--init-from"):
            layers.remove(name)

    run, optimization = build(RunSettings, values), build(OptimizerSettings, values)
    require_sendable(values["sync"], bool(cluster.cluster), optimization, bonus)
    atari = build(AtariSettings, values) if on_atari else None
    method_class = method.method_class
    policy = PolicySpec(
        policy_spaces(spaces, atari),
        build(NetworkSettings, values),
        method.policy_owner,
        build(method_class.policy_class.Options, values),
        encoder,
    )
    assert run.workers is not None
    spec = MethodSpec(
        policy,
        optimization,
        run.envs_per_worker,
        run.workers,
        atari.frame_stack if atari else 1,
        bonus,
        build(BonusSettings, values),
        start.weights_for(policy, given) if start else None,
        Budget(run.steps or math.inf, run.follow_budget, is_warm_start=bool(start)),
    )
    rules = [f"Atari: {Rules.of(source, atari).describe()}."] if atari else []
    return Config(
        Task(source, spaces, atari, is_masked, is_simulation, fingerprint, is_vector=bool(width)),
        run,
        method,
        build(method_class.Settings, values),
        spec,
        central,
        build(RecoverySettings, values),
        build(ServerSettings, values),
        cluster,
        [*source.notes, *notes, *rules, *method_class.notes_on_spaces(policy.spaces)],
        layers.sources,
        set(unused),
    )


def _layers(
    given: Mapping[str, Any],
    asked: RunSettings,
    method: MethodEntry,
    start: WarmStart | None,
    traits: set[str],
    of_env: Mapping[str, Any],
) -> Layers:
    above = {
        "--init-from": start.settings if start else {},
        f"--method {method.name}": method.fixed,
    }
    chosen = {name: value for layer in above.values() for name, value in layer.items()} | {**given}
    known = settings_of(method, on_atari=True)
    for name, value in method.fixed.items():
        if chosen[name] != value and (name == "bonus" or known[name].check(chosen[name]) != value):
            freer = (other for other in method.family[::-1] if name not in find_method(other).fixed)
            cause = f"{method.name} always has {name}={value}."
            raise SettingError(name, cause, f"Use --method {next(freer, 'ppo')}.")
    of_the_run = {
        "recurrent": build(NetworkSettings, chosen).recurrent,
        "pseudo-counts": _counts_frames(chosen),
        "warm-start": asked.init_from,
    }
    layers = Layers()
    layers.add("your budget", {"follow_budget": [n for n in SHARES if n in known.keys() - given]})
    layers.add_preset(asked.preset, method, traits.union(filter(of_the_run.get, of_the_run)))
    if asked.time is not None:  # either limit replaces the default budget
        layers.remove("steps")
    if given.get("cluster", "none") != "none":  # a preset's one worker is for a laptop
        layers.remove("workers")
    if asked.sync == "local" or method.has_one_worker:
        layers.add("--sync local", {"workers": 1})
    if (width := of_env.get("envs_per_worker")) and asked.preset == presets.DEFAULT:
        usual = {name: setting.default for name, setting in known.items()} | layers.values
        usual["workers"] = asked.workers or usual["workers"] or _MOST_DEFAULT_WORKERS
        usual["recurrent"] = of_the_run["recurrent"]
        layers.add(f"{width:,} environments a worker", suited_to_width(usual, width))
    for source, layer in (*above.items(), (GIVEN, given), ("the environment", of_env)):
        layers.add(source, layer)
    return layers


def _place_workers(layers: Layers, method: MethodEntry) -> tuple[CentralSettings, ClusterSettings]:
    """Settle the number of workers, their sync mode and their seed."""
    run, central = build(RunSettings, layers.values), build(CentralSettings, layers.values)
    with about_setting("device"):
        require_device(central.device)
    cluster = build(ClusterSettings, layers.values)
    ship = tuple(str(Path(path).expanduser().absolute()) for path in cluster.ship)
    workers = run.workers or min(usable_cores(), _MOST_DEFAULT_WORKERS)
    sync = choose_sync(run.sync, method, workers, central.device, bool(cluster.cluster))
    for name, value, source in (
        ("workers", workers, "this machine's cores"),
        ("sync", sync, "the method and its workers"),
        ("seed", secrets.randbelow(10**6), "drawn at random"),
    ):
        if getattr(run, name) is None:
            layers.add(source, {name: value})
    return central, replace(cluster, ship=ship)


def _require_actions(method: MethodEntry, spaces: Spaces) -> None:
    actions, kind = ActionDecoder(spaces.action), method.method_class.action_kind
    if kind == "discrete" and actions.numbers:
        raise InputError(
            f"{method.name} picks among a list of actions, but {spaces.action} is continuous.",
            "Use --method ppo or sac, or wrap the environment to give it discrete actions.",
        )
    if kind == "continuous" and actions.choices:
        raise InputError(
            f"{method.name} needs continuous actions, but {spaces.action} has discrete choices.",
            "Use --method trpo or ppo, or dqn if all are discrete.",
        )


def _find_part(kind: str, values: Mapping[str, Any]) -> Plugin | None:
    if kind not in values:
        return None
    with about_setting(kind):
        return find_plugin(kind, values[kind], values.get(f"{kind}_args"))


def _counts_frames(values: Mapping[str, Any]) -> bool:
    """Whether the bonus is a built-in one."""
    name = values.get("bonus")
    if not isinstance(name, str) or ":" in name or name.startswith("<") or name.endswith(".py"):
        return False
    if name not in DENSITY_MODELS:
        with about_setting("bonus"):
            cure = f"Choose from {', '.join(DENSITY_MODELS)}, or name your own as file.py:Name."
            raise unknown("bonus", name, DENSITY_MODELS, cure)
    if values.get("bonus_args"):
        raise SettingError(
            "bonus_args", f"{name} takes no bonus_args.", "Use density_size and density_levels."
        )
    return True


def _is_object(reference: Any) -> bool:
    return callable(reference) or hasattr(reference, "reward")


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
