from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from gymnasium.vector import SyncVectorEnv
from support.envs import Counter
from support.methods import build_method
from tasks import Corridor

import covey
from covey.exploration.novelty import Novelty
from covey.spaces import Spaces


def bonuses(space, *batches, reward=-2.0):
    """Of the last batch of readings, at a weight of 3."""
    novelty = Novelty(3, Spaces(space, Counter.action_space))
    for readings in batches:
        _, collect = build_method(
            partial(Counter, 99), envs_per_worker=1, rollout_steps=len(readings)
        )
        seen = torch.tensor([0.0, *readings]).view(-1, 1, 1)
        rollout = replace(
            collect(), observations={"obs": seen[:-1]}, last_observations={"obs": seen[-1]}
        )
        extra = novelty.update(replace(rollout, rewards=torch.full((len(readings), 1), reward)))
    return extra.flatten().numpy()


@pytest.mark.parametrize(
    ("space", "common", "rare"),
    [
        (Box(0, 16, (1,)), [3.1, 3.9, 3.5, 3.0], 4.1),
        (Box(-np.inf, np.inf, (1,)), [1000.0, 1001, 1002, 1003], 0.0),
        (Box(0, 255, (1,), np.uint8), [7] * 4, 8),
    ],
)
def test_it_falls_as_the_root_of_a_count_is_centred_and_follows_the_reward(space, common, rare):
    expected = 3 * 2 * (np.array([0.5, 1]) - 0.75)
    assert bonuses(space, common[:3], [common[3], rare]) == pytest.approx(expected)


def test_with_no_reward_at_all_it_still_shows_the_way():
    *_, common, rare = bonuses(Box(0, 16, (1,)), [1.0, 1, 9], reward=0.0)
    assert common < 0 < rare


def test_a_row_that_is_no_step_is_not_counted():
    method, collect = build_method(lambda: SyncVectorEnv([Counter]), novelty=1, rollout_steps=9)
    rollout = collect()
    method.update(rollout, 9)
    assert method.state().private["novelty.counts"].sum() == rollout.steps == 7


@pytest.mark.parametrize(
    ("rewards", "terminates", "rests"),
    [
        ([0, 0, 1], False, True),
        ([-1, -1, -1], True, True),
        ([-1, -100, -0.5], False, False),
        ([0, 0, 0], True, False),
        ([1, 1, 1], True, False),
    ],
)
def test_good_news_turns_it_off_for_a_while(rewards, terminates, rests, monkeypatch):
    monkeypatch.setattr("covey.exploration.novelty._REST", 5)
    _, collect = build_method(partial(Counter, 3, terminates), envs_per_worker=1, rollout_steps=3)
    novelty = Novelty(1, Spaces(Box(0, 32, (1,)), Counter.action_space))
    news = replace(collect(), rewards=torch.tensor(rewards).float().view(3, 1))
    dull = replace(news, rewards=torch.zeros(3, 1))
    paid = [bool(novelty.update(rollout).any()) for rollout in (news, dull, dull)]
    assert paid == [not rests, not rests, True]


@pytest.mark.slow
@pytest.mark.surveys
def test_it_finds_a_reward_that_chance_does_not_and_no_score_counts_it():
    def score(**settings):
        corridor = partial(Corridor, cells=40, limit=60)
        return covey.train(corridor, steps=50_000, seed=1, settings=settings, quiet=True).summary[
            "score"
        ]

    assert (score(), score(novelty=0)) == (1, 0)
