"""How many environments a run has at once, and the defaults that suit that number."""

import math
from collections.abc import Collection, Mapping
from typing import Any

from covey.config.choices import is_off_policy
from covey.config.settings import RunSettings
from covey.envs.source import WIDTH, EnvSource
from covey.errors import InputError, SettingError
from covey.utils.settings import build

_TRIAL_WIDTH = 8
_SHORTEST_ROLLOUT = {"epochs": 32, "once": 8, "replay": 1}
"""By how a method learns from one."""
_FEWEST_ROLLOUTS = {"epochs": 0.2, "once": 0.5, "replay": 0}
"""As a share of those in its usual budget."""
_SPARE_REPLAY = 32  # steps of each environment
_LARGEST_BATCH = 1024  # a larger one leaves the cache, and is no quicker for each sample
_LENGTHS = ("steps", "patience", "schedule_steps", "epsilon_steps", "target_steps", "replay_warmup")


def trial_width(source: EnvSource, given: Mapping[str, Any]) -> int:
    """What to ask of a vector's factory, for the first look at it."""
    return _asked_width(source, given) or _TRIAL_WIDTH


def fixed_by_env(
    source: EnvSource, width: int | None, given: Mapping[str, Any], inherited: Collection[str]
) -> dict[str, Any]:
    """The settings that an instance decides, or a vector whose trial had that width."""
    fixed: dict[str, Any] = {"workers": 1, "sync": "local"} if source.is_instance else {}
    for name, only in (fixed | {"cluster": "none", "device": "cpu"}).items() if fixed else ():
        if str(given.get(name, only)) != str(only):
            raise _wants_factory(source, f"{name}={given[name]}")
    is_free = WIDTH in source.parameters and not _asked_width(source, given)
    if (is_free and width == _TRIAL_WIDTH) or not (width or fixed):
        return {}

    width, asked = width or 1, _given_width(given)
    if asked in (None, width) or (WIDTH in source.args and "envs_per_worker" in inherited):
        return fixed | {"envs_per_worker": width}
    if source.is_instance:
        raise _wants_factory(source, f"envs_per_worker={asked}")
    cure = f"Leave that out, or give the factory a {WIDTH} parameter."
    if WIDTH in source.args:
        cure = f"Give it and --env-arg {WIDTH} the same number, or give only one of them."
    cause = f"{source.name} builds a vector of {width}, but envs_per_worker is {asked}."
    raise SettingError("envs_per_worker", cause, cure)


def suited_to_width(usual: Mapping[str, Any], width: int) -> dict[str, Any]:
    """The settings that change, when that many environments take the place of the `usual` ones."""
    ratio, length = width / usual["envs_per_worker"], usual["rollout_steps"]
    if ratio <= 1:  # the same batch, from longer rollouts
        return {"rollout_steps": length * round(1 / ratio)}

    growth, suited = math.sqrt(ratio), dict[str, Any]()  # each environment must play whole episodes
    larger = int(math.sqrt(growth))
    for name in usual.keys() & {"minibatch_size", "batch_size"}:
        suited[name] = max(usual[name], min(_LARGEST_BATCH, usual[name] * larger))
    if "epochs" in usual:
        suited["epochs"] = max(1, round(usual["epochs"] / larger))
    if "replay_ratio" in usual:
        suited["replay_ratio"] = usual["replay_ratio"] / larger

    kind = "epochs" if "epochs" in usual else "replay" if is_off_policy(usual) else "once"
    has_memory = usual["recurrent"] or "horizon" in usual  # which learn from runs of steps
    shortest = _SHORTEST_ROLLOUT["epochs" if has_memory else kind]
    length = min(length, shortest * max(1, int(length / growth / shortest)))
    suited["rollout_steps"] = length
    growth = max(growth, ratio * length / usual["rollout_steps"] * _FEWEST_ROLLOUTS[kind])
    suited |= {name: round(usual[name] * growth) for name in _LENGTHS if usual.get(name)}
    if "replay_size" in usual:
        reach = length + usual.get("n_step", 1) + _SPARE_REPLAY
        suited["replay_size"] = max(usual["replay_size"], 4 * reach * width * usual["workers"])
    return suited


def suited_to_racing(usual: Mapping[str, Any], share: float) -> dict[str, Any]:
    """For more workers than usual, each with that `share` of a usual worker's part.

    Every other worker updates the policy during a rollout. Smaller rollouts and steps keep that
    from taking it far from the one that acted. Muon's momentum spans as many samples as before, and
    it moves as far for each.
    """
    root = math.sqrt(share)
    return {
        "envs_per_worker": max(1, round(share * usual["envs_per_worker"])),
        "lr": float(f"{usual['lr'] * root:.3g}"),
        "muon_lr_ratio": float(f"{usual['muon_lr_ratio'] * root:.3g}"),
        "muon_momentum": round(1 - share * (1 - usual["muon_momentum"]), 6),
    }


def _asked_width(source: EnvSource, given: Mapping[str, Any]) -> int | None:
    """By an argument, by a setting, or by the factory's own default."""
    if WIDTH in source.args:
        return (
            _given_width({"envs_per_worker": source.args[WIDTH]})
            if WIDTH in source.parameters
            else None
        )
    default = getattr(source.parameters.get(WIDTH), "default", None)
    return _given_width(given) or (default if isinstance(default, int) and default > 1 else None)


def _given_width(given: Mapping[str, Any]) -> int | None:
    asked = {name: given[name] for name in given.keys() & {"envs_per_worker"}}
    return build(RunSettings, asked).envs_per_worker if asked else None


def _wants_factory(source: EnvSource, what: str) -> InputError:
    example = f"covey.train(lambda: {source.name.strip('<>')}(...))"
    return InputError(
        f"An instance trains as it is, in this process, so it cannot have {what}.",
        f"Give something that builds one, such as: {example}",
    )
