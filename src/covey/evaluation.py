"""Measuring an agent on whole episodes."""

import statistics
from contextlib import closing
from dataclasses import dataclass

from covey.agent import Agent
from covey.envs.slot import read_reward
from covey.errors import InputError
from covey.pulse import pulse
from covey.runs.settings import EvaluationSettings
from covey.runtime.process_state import one_compute_thread
from covey.seeding import Stream, derive_seed
from covey.settings import build
from covey.spaces import ActionDecoder, MaskFinder


@dataclass(frozen=True)
class Evaluation:
    """Raw, unclipped scores, with an entry for each episode in the lists."""

    scores: list[float]
    lengths: list[int]
    truncated: list[bool]
    """Whether a time limit, or `max_steps`, cut the episode short."""
    deterministic: bool

    @property
    def episodes(self) -> int:
        return len(self.scores)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores)

    @property
    def std(self) -> float:
        return statistics.pstdev(self.scores)


def evaluate(
    agent: Agent,
    episodes: int = EvaluationSettings.episodes,
    seed: int = EvaluationSettings.seed,
    *,
    deterministic: bool | None = None,
    max_steps: int = EvaluationSettings.max_steps,
) -> Evaluation:
    """Play whole episodes of `agent.make_env()`, one after another, from raw observations.

    Args:
        agent: From `covey.load`, or `run.agent`. Its own episode is left as it was.
        episodes: How many to play.
        seed: The same seed gives the same episodes.
        deterministic: Take the likeliest action. By default, everywhere but on Atari.
        max_steps: Cut an episode short here, in case the environment has no time limit.
    """
    if not isinstance(agent, Agent):
        raise InputError(f"evaluate takes an Agent, not {agent!r}. Get one from covey.load(path).")
    plan = build(EvaluationSettings, {"episodes": episodes, "seed": seed, "max_steps": max_steps})
    player = agent.fork()
    result = Evaluation([], [], [], agent.deterministic if deterministic is None else deterministic)
    with closing(player.make_env()) as env, one_compute_thread():
        find_mask, has_choices = MaskFinder(env), ActionDecoder(env.action_space).choices
        for episode in range(plan.episodes):
            player.reset(derive_seed(plan.seed, Stream.EVALUATION_ACTIONS, episode))
            observation, info = env.reset(
                seed=derive_seed(plan.seed, Stream.EVALUATION_EPISODES, episode)
            )
            score, length, terminated, truncated = 0.0, 0, False, False
            while not (terminated or truncated or length == plan.max_steps):
                mask = find_mask(observation, info) if has_choices else None
                action = player.act(observation, result.deterministic, mask)
                observation, reward, terminated, truncated, info = env.step(action)
                player.hear(reward := read_reward(reward))
                score, length = score + reward, length + 1
                pulse.beat()
            result.scores.append(score)
            result.lengths.append(length)
            result.truncated.append(not terminated)
    return result
