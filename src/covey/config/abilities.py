"""Refusing what a method cannot do, or an environment cannot serve, before a run starts."""

from collections.abc import Mapping
from typing import Any

from covey.config.first_look import look_at
from covey.config.settings import RunSettings
from covey.data.demonstrations import Demonstrations
from covey.envs.atari.rules import is_atari
from covey.envs.fitting import require_fit
from covey.envs.probe import Probe
from covey.envs.source import EnvSource
from covey.errors import InputError, SettingError, about_setting, require_extra
from covey.methods.common.gradient import GradientMethod
from covey.methods.common.hindsight import HindsightSettings
from covey.methods.registry import MethodEntry
from covey.nets import NetworkSettings
from covey.spaces import ActionDecoder, Spaces
from covey.spaces.traces import Traces
from covey.storage.demonstrations import read_demonstrations
from covey.utils.settings import build


def require_actions(method: MethodEntry, spaces: Spaces) -> None:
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


def require_abilities(
    method: MethodEntry, values: Mapping[str, Any], found: Probe, source: EnvSource
) -> None:
    run, lineup = build(RunSettings, values), found.lineup
    for tracker in run.track or ():
        require_extra(f"--track {tracker}", tracker, tracker)
    if build(HindsightSettings, values).hindsight and not found.has_goals:
        raise SettingError(
            "hindsight",
            "hindsight needs an environment with compute_reward(achieved_goal, desired_goal, "
            "info), whose observation is a Dict with those two goals in one space.",
            "Leave it out.",
        )
    if run.self_play and not (lineup and len(lineup.team_of) > 1):
        raise SettingError("self_play", "self_play needs a game of two or more.", "Leave it out.")
    if lineup:
        _require_single_steps(method, values, "A game's agents move at their own pace")
    if lineup and run.sync == "central":
        raise SettingError(
            "sync",
            "A game cannot be trained under --sync central.",
            "Use --sync hogwild, on a CPU.",
        )
    if run.demos:
        with about_setting("demos"):
            _require_single_steps(method, values, "Demonstrations are drawn a step at a time")
            if not issubclass(method.method_class, GradientMethod):
                raise InputError(f"{method.name} cannot imitate.", "Use --method ppo.")
            if is_atari(source) or (lineup and lineup.spaces[1:]):
                raise InputError(
                    "Demonstrations do not serve Atari ids, or games of several teams.",
                    "Leave --demos out.",
                )


def require_validation(
    source: EnvSource, run: RunSettings, given: Mapping[str, Any], teams: list[Spaces]
) -> None:
    if not run.eval_env_args:
        return
    try:
        other = source.with_args(run.eval_env_args)
        found = look_at(other, run, given, is_new_run=False, plays=False)
        for pair in zip(
            found.lineup.spaces if found.lineup else [found.spaces], teams, strict=False
        ):
            require_fit("It", *pair, "the run's own")
    except InputError as error:
        cause = f"With its --eval-env-arg, the environment cannot be used. {error.cause}"
        raise SettingError("eval_env_args", cause, "Check each --eval-env-arg.") from error


def demonstrations_for(
    run: RunSettings, network: NetworkSettings, spaces: Spaces
) -> Demonstrations | None:
    """As the policy would have seen them."""
    if not run.demos:
        return None
    shown = read_demonstrations(run.demos, spaces)
    return shown.with_traces(Traces(spaces.observation)) if network.memory_traces else shown


def _require_single_steps(method: MethodEntry, values: Mapping[str, Any], why: str) -> None:
    has_lstm = build(NetworkSettings, values).recurrent
    if has_lstm or not method.takes_single_steps:
        raise InputError(
            f"{why}, but {'an LSTM' if has_lstm else method.name} learns from unbroken episodes.",
            "Use --method ppo. For a memory, add --set memory_traces=true.",
        )
