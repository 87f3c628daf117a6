"""From what the user asked for to every setting of a run."""

import math
import os
import secrets
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from covey.config import presets
from covey.config.abilities import (
    demonstrations_for,
    require_abilities,
    require_actions,
    require_validation,
)
from covey.config.catalogue import ignored_settings, require_known, settings_of
from covey.config.choices import Choice, summary_of
from covey.config.defaults import (
    MOST_DEFAULT_WORKERS,
    PLUG_INS,
    choose_method,
    counts_frames,
    lay_settings,
)
from covey.config.first_look import look_at
from covey.config.layers import GIVEN, Layers, overlay
from covey.config.resolved import Config
from covey.config.settings import RunSettings
from covey.config.sync_choice import choose_sync, require_sendable
from covey.config.warm_start import WarmStart
from covey.config.width import fixed_by_env
from covey.envs.atari.rules import Rules, is_atari
from covey.envs.atari.settings import AtariSettings
from covey.envs.fitting import ordered_like, require_fit
from covey.envs.source import EnvLike, find_source
from covey.envs.task import Task, policy_spaces
from covey.errors import InputError, about_setting
from covey.exploration.bonus import BonusSettings
from covey.methods.base import MethodSpec
from covey.methods.registry import MethodEntry, find_method
from covey.nets import NetworkSettings, PolicySpec
from covey.optim import OptimizerSettings
from covey.runtime.modes.central import require_device
from covey.runtime.settings import (
    CentralSettings,
    ClusterSettings,
    RecoverySettings,
    ServerSettings,
)
from covey.spaces import Spaces
from covey.storage.config_file import ConfigFile
from covey.storage.demonstrations import is_file
from covey.utils.budget import Budget
from covey.utils.settings import as_typed, build
from covey.utils.system import usable_cores
from covey.utils.user_code import Plugin, find_plugin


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
        values = overlay(file.settings, given)
        is_pinned = file.is_whole and file.settings.get("method") == values.get("method")
        config = resolve(env, {**file.env_args, **env_args}, values, inherited, None, is_pinned)
    for name, source in config.sources.items():
        if source == GIVEN and name not in given:
            config.sources[name] = str(file.path)
    if is_pinned:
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
    is_pinned: bool = False,
    searched: Collection[str] = (),
) -> Config:
    """Lay the `given` settings over the preset's, and those over the defaults.

    A plug-in may be given as the object itself, in place of its name. A setting that would have no
    effect is refused, unless it is `inherited`: a run wrote it, and not the user. A run that goes
    on gives the spaces that it was `trained` on. Settings that a run wrote have every choice
    made already: they are pinned. A method is chosen that has the `searched` settings too.
    """
    given = {name: value for name, value in given.items() if value is not None}
    references = {name: given[name] for name in PLUG_INS if name in given}
    objects = {name: "<object>" for name, part in references.items() if _is_object(part)}
    asked = build(RunSettings, given | objects)
    with about_setting("init_from"):
        start = WarmStart.load(asked.init_from, references) if asked.init_from else None
    with about_setting("env"):
        source = find_source(env, env_args)
    on_atari = is_atari(source)
    named = (
        references.get("method") or (start and start.method) or presets.read(asked.preset).method
    )
    with about_setting("method"):
        method = find_method(named or ("a3c" if on_atari else "ppo"))
    if named or on_atari:  # before the environment is built, which may be slow
        require_known(given, method, on_atari, source.name)
    if on_atari:  # which names a misspelt argument better than ale-py does
        Rules.of(source, build(AtariSettings, given))

    is_settled = is_pinned or on_atari or asked.preset != presets.DEFAULT or asked.survey is False
    found = look_at(source, asked, given, is_new_run=not trained, plays=not is_settled)
    spaces, notes, survey = found.spaces, found.notes, found.survey
    choices: list[Choice] = []
    if not (named or on_atari):
        method, choice = choose_method(found, given, searched)
        require_known(given, method, on_atari, source.name)
        choices.append(choice)
    if trained:
        require_fit(source.name, spaces, trained, "the run's own")
    if earlier := trained or (start and start.model.raw_spaces):
        spaces = ordered_like(spaces, earlier)
    teams = [spaces, *(found.lineup.spaces[1:] if found.lineup else ())]
    for team in teams:
        require_actions(method, team)

    of_env = fixed_by_env(source, found.width, given, inherited)
    layers = lay_settings(given, asked, method, start, of_env, found, on_atari, is_pinned)
    for choice in choices:
        layers.choose(choice)
    values = layers.values
    encoder = _find_part("encoder", values) or (start.encoder if start else None)
    bonus = values["bonus"] if counts_frames(values) else _find_part("bonus", values)
    values |= {"method": method.name, "init_from": start and str(start.path)}
    values |= {part.kind: part.name for part in (encoder, bonus) if isinstance(part, Plugin)}
    if asked.demos and is_file(asked.demos):
        values["demos"] = str(Path(asked.demos).expanduser().absolute())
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
    method_class, network = method.method_class, build(NetworkSettings, values)
    require_abilities(method, values, found, source)
    require_validation(source, run, given, teams)
    with about_setting("demos"):
        demonstrations = demonstrations_for(run, network, spaces)
    policy = PolicySpec(
        policy_spaces(spaces, atari, network.memory_traces),
        network,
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
        Budget(run.steps or math.inf, run.follow_budget, bool(start), run.patience or 0),
        demonstrations,
    )
    spec = replace(spec, other_teams=_other_teams(spec, teams, start, given))
    if demonstrations:
        notes.append(f"It learns from {demonstrations.describe()}.")
    if found.has_goals and "hindsight" not in settings_of(method, on_atari):
        notes.append(f"{method.name} cannot relabel goals in hindsight, as sac and dqn do.")
    rules = [f"Atari: {Rules.of(source, atari).describe()}."] if atari else []
    if reasons := layers.reasons():
        is_told = survey or found.has_goals or found.lineup
        notes += [summary_of(survey) if survey else "covey chose:", *reasons] * bool(is_told)
    return Config(
        Task(
            source,
            spaces,
            atari,
            found.is_masked,
            found.is_simulation,
            found.fingerprint,
            bool(found.width),
            network.memory_traces,
            frozenset() if atari else found.attributes,
            found.lineup and replace(found.lineup, spaces=teams),
        ),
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


def _place_workers(layers: Layers, method: MethodEntry) -> tuple[CentralSettings, ClusterSettings]:
    """Settle the number of workers, their sync mode and their seed."""
    run, central = build(RunSettings, layers.values), build(CentralSettings, layers.values)
    with about_setting("device"):
        require_device(central.device)
    cluster = build(ClusterSettings, layers.values)
    ship = tuple(str(Path(path).expanduser().absolute()) for path in cluster.ship)
    workers = run.workers or min(usable_cores(), MOST_DEFAULT_WORKERS)
    sync = choose_sync(run.sync, method, workers, central.device, bool(cluster.cluster))
    for name, value, source in (
        ("workers", workers, "this machine's cores"),
        ("sync", sync, "the method and its workers"),
        ("seed", secrets.randbelow(10**6), "drawn at random"),
    ):
        if getattr(run, name) is None:
            layers.add(source, {name: value})
    return central, replace(cluster, ship=ship)


def _other_teams(
    first: MethodSpec, teams: list[Spaces], start: WarmStart | None, given: Collection[str]
) -> list[MethodSpec]:
    if start and len(start.model.teams) != len(teams):
        raise InputError(
            f"{start.path} has {len(start.model.teams)} policies, and this run needs {len(teams)}.",
            "Drop --init-from.",
        )
    specs = []
    for number, spaces in enumerate(teams[1:], 1):
        seen = policy_spaces(spaces, None, first.policy.network.memory_traces)
        policy = replace(first.policy, spaces=seen)
        own = start and replace(start, model=start.model.teams[number])
        weights = own.weights_for(policy, given) if own else None
        specs.append(replace(first, policy=policy, first_weights=weights))
    return specs


def _find_part(kind: str, values: Mapping[str, Any]) -> Plugin | None:
    if kind not in values:
        return None
    with about_setting(kind):
        return find_plugin(kind, values[kind], values.get(f"{kind}_args"))


def _is_object(reference: Any) -> bool:
    return callable(reference) or hasattr(reference, "reward")
