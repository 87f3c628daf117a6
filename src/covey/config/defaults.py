"""Laying the user's settings over the defaults for their method and their task."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from covey.config import presets
from covey.config.catalogue import settings_of
from covey.config.choices import FEWEST_JOINTS, Choice, methods_for, suited_to_task
from covey.config.layers import GIVEN, Layers
from covey.config.settings import RunSettings
from covey.config.warm_start import WarmStart
from covey.config.width import suited_to_racing, suited_to_width
from covey.envs.probe import Probe
from covey.errors import SettingError, about_setting, unknown
from covey.exploration.pseudo_counts import DENSITY_MODELS
from covey.methods.registry import MethodEntry, find_method
from covey.nets.settings import NetworkSettings
from covey.spaces import Spaces
from covey.spaces.actions import ActionDecoder
from covey.spaces.observations import ObservationReader
from covey.utils.budget import SHARES
from covey.utils.settings import build
from covey.utils.user_code import is_bracketed

PLUG_INS = ("method", "encoder", "bonus")
MOST_DEFAULT_WORKERS = 4  # more have not been timed on cores of their own
VALIDATIONS = 20  # in a run that has an environment for them
_LONG_STEPS, _LONG_SECONDS = 1_000_000, 600
_LONG_STEPS_TO_A_TARGET = 3_000_000


def choose_method(
    found: Probe,
    given: Mapping[str, Any],
    searched: Collection[str],
) -> tuple[MethodEntry, Choice]:
    """The best that can do all that was asked. The last resort says what it cannot do."""
    *others, last = methods_for(found)
    sync = "central" if given.get("device", "cpu") != "cpu" else given.get("sync")
    for choice in others:
        method = find_method(choice.values["method"])
        takes_all = {*given, *searched} <= settings_of(method, on_atari=False).keys()
        network = build(NetworkSettings, given)
        lacks_critic = network.critic_only and not method.fixed.get("separate_critic")
        is_fixed = given.keys() & method.fixed or network.recurrent or lacks_critic
        if takes_all and sync in (None, *method.sync_modes) and not is_fixed:
            return method, choice
    reason = "it takes the settings that were given" if others else last.reason
    return find_method(last.values["method"]), last._replace(reason=reason)


def lay_settings(
    given: Mapping[str, Any],
    asked: RunSettings,
    method: MethodEntry,
    start: WarmStart | None,
    of_env: Mapping[str, Any],
    found: Probe,
    on_atari: bool,
    is_pinned: bool,
) -> Layers:
    """Settings that are pinned have had every choice made."""
    traits = _traits(found.spaces, on_atari, _may_convolve_grids(given, asked, start))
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
        "pseudo-counts": counts_frames(chosen),
        "warm-start": asked.init_from or asked.demos,
        "game": found.lineup,
        "long": asked.preset == presets.DEFAULT and _is_long(asked),
    }
    layers = Layers()
    layers.add("your budget", {"follow_budget": [n for n in SHARES if n in known.keys() - given]})
    layers.add_preset(asked.preset, method, traits.union(filter(of_the_run.get, of_the_run)))
    if build(NetworkSettings, chosen).critic_only:
        layers.add("critic_only", {"separate_critic": True})
    defaults = {name: setting.default for name, setting in known.items()}
    typed = {name: known[name].check(chosen[name]) for name in chosen if name not in PLUG_INS}
    is_open_ended = not (asked.steps or asked.time or asked.patience == 0)
    so_far = defaults | layers.values | typed
    for choice in () if is_pinned else suited_to_task(found, so_far, is_open_ended):
        layers.choose(choice, known)
    if asked.eval_env_args:
        span = asked.steps or so_far["steps"] or so_far.get("schedule_steps", 0)
        layers.add("eval_env_args", {"eval_every": max(1, span // VALIDATIONS)})
    if asked.time or (is_open_ended and "patience" in layers.values):  # or the default budget holds
        layers.remove("steps")
    if given.get("cluster", "none") != "none":  # a preset's one worker is for a laptop
        layers.remove("workers")
    if asked.sync == "local" or method.has_one_worker:
        layers.add("--sync local", {"workers": 1})
    if (width := of_env.get("envs_per_worker")) and asked.preset == presets.DEFAULT:
        usual = defaults | layers.values
        usual["workers"] = asked.workers or usual["workers"] or MOST_DEFAULT_WORKERS
        usual["recurrent"] = of_the_run["recurrent"]
        layers.add(f"{width:,} environments a worker", suited_to_width(usual, width))
    is_racing = (asked.sync or method.sync_modes[0]) in ("hogwild", "server")
    if is_racing and "a3c" in method.family and asked.preset == presets.DEFAULT:
        usual = defaults | layers.values
        if (workers := asked.workers or usual["workers"] or 0) > MOST_DEFAULT_WORKERS:
            share = MOST_DEFAULT_WORKERS / workers
            layers.add(f"{workers} workers that race", suited_to_racing(usual, share))
    for source, layer in (*above.items(), (GIVEN, given), ("the environment", of_env)):
        layers.add(source, layer)
    return layers


def counts_frames(values: Mapping[str, Any]) -> bool:
    """Whether the bonus is a built-in one."""
    name = values.get("bonus")
    if not isinstance(name, str) or ":" in name or is_bracketed(name) or name.endswith(".py"):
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


def _is_long(asked: RunSettings) -> bool:
    """Whether a larger network has time to repay its slower start.

    With a target, a budget is only a limit, unless it is raised above the usual one.
    """
    if asked.target_score is not None:
        return (asked.steps or 0) >= _LONG_STEPS_TO_A_TARGET
    return (asked.steps or math.inf) >= _LONG_STEPS and (asked.time or math.inf) >= _LONG_SECONDS


def _may_convolve_grids(
    given: Mapping[str, Any], asked: RunSettings, start: WarmStart | None
) -> bool:
    values = {"convolve_grids": asked.preset == presets.DEFAULT and not asked.encoder}
    network = build(NetworkSettings, values | (start.settings if start else {}) | {**given})
    return network.convolve_grids and not network.memory_traces


def _traits(spaces: Spaces, on_atari: bool, may_convolve_grids: bool) -> set[str]:
    """What presets know an environment by."""
    fields = ObservationReader(spaces.observation).fields
    numbers, has_images = ActionDecoder(spaces.action).numbers, spaces.has_images
    has_grids = may_convolve_grids and not has_images and any(f.grid_shape for f in fields)
    return {
        "any",
        "images" if has_images or has_grids else "vectors",
        *["grids"] * has_grids,
        "continuous" if numbers else "discrete",
        *["joints"] * (numbers >= FEWEST_JOINTS),
        *["atari"] * on_atari,
    }
