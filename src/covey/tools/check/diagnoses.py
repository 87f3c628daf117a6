"""What the spaces, and a whole spell of play, say about an environment."""

from typing import Any

import gymnasium as gym
from gymnasium.spaces import Box
from gymnasium.wrappers import TimeLimit

from covey.envs.inspection import layers_of, require_no_running_statistics
from covey.envs.old_gym import EitherApi
from covey.envs.vector.autoreset import DECLARE, UNDECLARED
from covey.envs.vector.single import OneOfVector
from covey.errors import InputError
from covey.spaces import ActionDecoder, ObservationReader
from covey.tools.check.findings import Findings
from covey.tools.check.play import Played

_SLOW_SECONDS = 0.001  # from here the environment, not the network, sets the pace
_ENOUGH_STEPS = 100  # to say that something never happens


def diagnose_spaces(env: gym.Env[Any, Any], findings: Findings) -> bool:
    """Returns whether covey can use them at all."""
    try:
        reader, actions = ObservationReader(env.observation_space), ActionDecoder(env.action_space)
        require_no_running_statistics(env)
    except InputError as error:
        findings.problem("spaces", error.cause, error.cure)
        return False
    if isinstance(env, OneOfVector) and not env.vector.declares_mode:
        findings.warning("autoreset", UNDECLARED, DECLARE)
    for field in reader.left_out:
        findings.warning(
            f"left out {field.name}",
            f"{field.name} is a {type(field.space).__name__}, so the agent will not see it.",
            "If it matters, encode it as a Box or a Discrete.",
        )
    if any(isinstance(f.space, Box) and not f.space.is_bounded() for f in actions.fields):
        findings.warning(
            "unbounded",
            "Some continuous actions have no bound, so the agent starts by trying sizes near 1.",
            "Give action_space a finite low and high.",
        )
    return True


def diagnose_episodes(env: gym.Env[Any, Any], played: Played, findings: Findings) -> None:
    layers = list(layers_of(env))
    if any(isinstance(layer, EitherApi) and layer.has_four_values for layer in layers):
        findings.warning(
            "old api",
            "step returns the old Gym's four values. That works, but a time-out is learned as a "
            'real ending unless info["TimeLimit.truncated"] is true.',
            "Return (observation, reward, terminated, truncated, info).",
        )
    if played.failed:
        return
    has_limit = played.truncations or any(
        isinstance(layer, TimeLimit) or vars(layer).get("max_episode_steps") for layer in layers
    )
    if not (has_limit or hasattr(env.unwrapped, "ale")):
        seen = (
            "If a good policy can play for ever, its episodes will never be scored."
            if played.terminations
            else f"No episode ended in {played.steps:,} steps, and without one there is no score."
        )
        findings.warning(
            "time limit",
            f"No time limit was found. {seen}",
            "Unless every episode must end, return truncated=True after some number of steps, "
            "or wrap it in gymnasium.wrappers.TimeLimit.",
        )
    if played.steps < _ENOUGH_STEPS:
        return
    if not any(played.rewards):
        findings.warning(
            "no reward",
            f"Random play earned no reward in {played.steps:,} steps, so learning may not start.",
            "Reward progress, start some episodes nearer the goal, or add a --bonus.",
        )
    elif len(set(played.rewards)) == 1 and len(set(played.lengths)) <= 1:
        findings.warning(
            "constant reward",
            f"The reward was a constant {played.rewards[0]:g}, and no episode scored more than "
            "another, so nothing tells a good action from a bad one.",
            "Make the reward depend on what the agent does, or let good play be found by chance.",
        )
    if len(played.observations) == 1:
        findings.warning(
            "constant",
            "The observation never changed, so the agent can only learn one fixed behaviour.",
            "Put what the right action depends on into the observation.",
        )


def diagnose_cost(played: Played, envs: int, findings: Findings) -> str:
    """Returns the cost in words. So many environments took each step together."""
    cost = (played.step_seconds + played.reset_seconds) / played.steps / envs
    rate = f"{1 / cost:,.0f} steps a second" if cost < 1 else "under a step a second"
    if cost > _SLOW_SECONDS:
        slower = "reset" if played.reset_seconds > played.step_seconds else "step"
        findings.warning(
            "slow",
            f"It is slow: on one worker, a million steps take {cost * 1e6 / 3600:,.1f} hours.",
            f"Speed up {slower}, or add --workers: one a core if it computes, and more than "
            "that, with --method impala, if it waits.",
        )
    episodes = played.terminations + played.truncations
    return (
        f"Played {played.steps:,} random steps, and finished {episodes:,} episodes. A step costs "
        f"{cost * 1000:.3g} ms with its share of resets, which allows {rate} a worker."
    )


def diagnose_repeatability(first: Played, second: Played, findings: Findings) -> None:
    pairs = zip(first.trace, second.trace, strict=False)
    call = next((ours[0] for ours, theirs in pairs if ours != theirs), None)
    if call or second.failed:
        findings.warning(
            "determinism",
            "It is not deterministic: a second copy, with the same seed and actions, "
            f"{f'differed at {call}' if call else 'failed'}. Runs will not be repeatable.",
            "Call super().reset(seed=seed), and draw every random number from self.np_random.",
        )
