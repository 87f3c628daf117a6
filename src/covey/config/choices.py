"""The defaults that follow from what a survey saw of the task. Each comes with its reason."""

import math
import statistics
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from covey.envs.probe import Probe
from covey.envs.survey import Survey
from covey.spaces import ActionDecoder, Spaces
from covey.spaces.traces import Features
from covey.utils.system import usable_cores

FEWEST_JOINTS = 3
"""Continuous actions, in what counts as a body."""

CHOSEN = ("memory_traces", "noise_color", "novelty", "critics", "hindsight")
"""The settings that are chosen here, and that no preset of the defaults has."""

_SLOW_SECONDS = 1e-3
_MOST_FOR_PPO = 4  # numbers seen and chosen, between them
_SHORT_EPISODE, _LONG_EPISODE = 50, 500  # steps
_OFTEN = 0.4  # of the steps, for gains and for losses alike
_FEWEST_MOVES, _MOST_MOVES = 16, 10_000  # of one agent in a rollout, and of all a game's
_NOVELTY = 10.0
_HINDSIGHT = {"hindsight": 4, "gamma": 0.95}  # on a longer view, a crash costs less than trying
_MODEST_SECONDS = 540.0
_PATIENCE = 0.3  # of the method's usual budget


class Choice(NamedTuple):
    values: dict[str, Any]
    reason: str


def methods_for(found: Probe) -> Iterator[Choice]:
    """The best first. The last takes any task."""
    spaces, survey, is_vector = found.spaces, found.survey, bool(found.width)
    actions, reason = ActionDecoder(spaces.action), "it makes quick use of cheap steps"
    is_continuous = actions.is_bounded and not actions.choices
    replayer = "sac" if is_continuous else "dqn" if actions.is_one_choice else None
    if found.lineup:
        reason = "the other agents keep changing, so old steps would mislead"
    elif found.has_goals and replayer:
        yield Choice({"method": replayer}, "a replay can be given other goals in hindsight")
    elif spaces.has_images:
        reason = "a replay of images would be slow and large"
    elif survey and _is_slow(survey):
        if replayer:
            yield Choice({"method": replayer}, f"{_cost(survey)}, so each is replayed many times")
        reason = "it takes actions of any kind"
    elif survey and is_continuous and not is_vector:
        is_small = Features(spaces.observation).size + actions.numbers <= _MOST_FOR_PPO
        is_easy = is_small and not survey.has_rare_rewards
        if not (is_easy or survey.terminates or _gains_are_repaid(survey, spaces)):
            yield Choice({"method": "sac"}, "control with no falls is learned soonest from replay")
    yield Choice({"method": "ppo"}, reason)


def suited_to_task(found: Probe, usual: Mapping[str, Any], is_open_ended: bool) -> Iterator[Choice]:
    """`usual` has every setting of the method, as it would be without these. Later ones win."""
    spaces, survey, replays = found.spaces, found.survey, is_off_policy(usual)
    has_hindsight = found.has_goals and usual.get("hindsight", 0) != 0
    if has_hindsight:
        yield Choice(_HINDSIGHT, "whatever it achieves could have been its goal, and one is near")
    if found.lineup and found.lineup.is_zero_sum:
        yield Choice({"self_play": True}, "one player gains what another loses")
    if found.lineup:
        yield from _long_rollouts(usual, len(found.lineup.team_of))
    if not survey:
        return
    # Traces would mix the fields, which these must keep apart.
    if survey.hidden_state and not (usual["recurrent"] or usual["critic_only"] or has_hindsight):
        yield Choice({"memory_traces": True}, survey.hidden_state)
    if not (has_hindsight or usual["demos"] or found.lineup):
        yield from _exploration(survey, spaces, usual)
    if _is_long(survey) and not (replays or spaces.has_images) and usual["gamma"] < 0.995:
        yield Choice({"gamma": 0.995}, "episodes can be long")
    length = max(survey.lengths, default=math.inf)
    if length <= _SHORT_EPISODE and not (survey.terminates or has_hindsight):
        # On a longer view most of a return is the critic's guess at what follows the time limit,
        # which no step ever corrects.
        gamma = round(max(0.9, 1 - 2.5 / length), 3)
        yield Choice({"gamma": gamma}, f"a time limit ends every episode by step {length}")
    if _gains_are_repaid(survey, spaces) and "epochs" in usual:
        far = {"gamma": 0.999, "gae_lambda": 1.0, "rollout_steps": 1024, "envs_per_worker": 4}
        reason = "gains and losses alternate, so only a long view tells progress"
        yield Choice(far | {"initial_std": 1.0}, reason)
    if not survey.terminates:
        yield Choice({"critics": 1}, "with no fall to fear, a second critic only adds gloom")
    if _is_slow(survey):
        yield Choice({"workers": usable_cores()}, _cost(survey))
        if replays and not spaces.has_images:
            thrifty = {"replay_ratio": 4 * usual["replay_ratio"], "envs_per_worker": 1}
            yield Choice(thrifty, "updates cost less than steps do")
    if is_open_ended and not spaces.has_images:
        limits = {"patience": round(_PATIENCE * usual["steps"]), "time": _MODEST_SECONDS}
        yield Choice(limits, "no budget was given, so the run lasts while its score rises")


def is_off_policy(usual: Mapping[str, Any]) -> bool:
    """Whether a method with those settings learns from replay alone."""
    return "replay_ratio" in usual and "gae_lambda" not in usual


def summary_of(survey: Survey) -> str:
    episodes = "no episode ended"
    if survey.lengths:
        length, score = statistics.fmean(survey.lengths), statistics.fmean(survey.scores)
        episodes = f"an episode lasted {length:,.0f} and scored {score:,.4g}"
    return f"In {survey.steps:,} random steps, {episodes}. So covey chose:"


def _long_rollouts(usual: Mapping[str, Any], seats: int) -> Iterator[Choice]:
    """A game's agents share a rollout's steps, and a return ends where its agent's share does."""
    rows = usual["rollout_steps"]
    if (stretch := math.ceil(min(rows, _FEWEST_MOVES) * seats / rows)) > 1:
        games = math.ceil(usual["envs_per_worker"] / stretch)
        values = {"rollout_steps": min(rows * stretch, _MOST_MOVES), "envs_per_worker": games}
        yield Choice(values, f"{seats} agents share each game's steps")


def _exploration(survey: Survey, spaces: Spaces, usual: Mapping[str, Any]) -> Iterator[Choice]:
    """Colored noise biases a policy gradient, which takes its draws to be independent."""
    numbers, learns_values = ActionDecoder(spaces.action).numbers, "target_steps" in usual
    may_color = learns_values or is_off_policy(usual)
    if may_color and 0 < numbers < FEWEST_JOINTS and not survey.terminates:
        yield Choice({"noise_color": 1.0}, "no episode ended early, so noise may safely persist")
    if survey.has_rare_rewards or not (survey.terminates or survey.is_shaped):
        values = {"noise_color": 1.0} if may_color else {}
        values |= {} if spaces.has_images else {"novelty": _NOVELTY}
        reason = "rewards are rare" if survey.has_rare_rewards else "no reward shows the way"
        yield Choice(values, f"{reason}, so it must search")


def _is_slow(survey: Survey) -> bool:
    """The one choice that rests on a timing. Few tasks are near enough to fall on either side."""
    return survey.step_seconds >= _SLOW_SECONDS


def _is_long(survey: Survey) -> bool:
    return (survey.time_limit or max(survey.lengths, default=survey.steps)) > _LONG_EPISODE


def _gains_are_repaid(survey: Survey, spaces: Spaces) -> bool:
    """As a swimmer's strokes are. A discount then favours a lunge that has to be paid back.

    A body is left out, since the noise of many joints swamps a long sum of rewards.
    """
    alternate = min(survey.gain_share, survey.loss_share) >= _OFTEN
    is_few = 0 < ActionDecoder(spaces.action).numbers < FEWEST_JOINTS
    return alternate and is_few and _is_long(survey) and not survey.terminates


def _cost(survey: Survey) -> str:
    return f"a step takes {1000 * survey.step_seconds:,.1f} ms"
