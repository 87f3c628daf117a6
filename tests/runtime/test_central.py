"""Real actor and learner processes."""

import time
from dataclasses import asdict
from pathlib import Path

import pytest
import torch
from support.commands import read_episodes
from support.envs import Counter, Cue
from support.methods import build_method, column_of
from torch.testing import assert_close

import covey
from covey.runtime.collector import Experience
from covey.runtime.modes.rollout_queue import side_by_side


@pytest.mark.slow
def test_actors_follow_the_learner_and_every_step_is_counted():
    settings = {"rollout_steps": 4}
    run = covey.train(Cue, method="impala", workers=2, steps=6000, seed=1, settings=settings)
    episodes = read_episodes(run.path)
    assert run.summary["score"] > 0.9  # the actors', so new weights reached them
    assert covey.evaluate(run.agent, 20).mean == 1
    assert 6000 <= run.summary["steps"] == len(episodes) < 6000 + 2 * 8 * 4
    assert all(int(row["worker"]) == int(row["env"]) // 8 for row in episodes)


class Tallied(Counter):
    def step(self, action):
        with Path("steps-taken").open("a") as file:
            file.write("x")
        return super().step(action)


@pytest.mark.slow
def test_actors_collect_while_the_learner_works_until_the_queue_is_full():
    class Slow(covey.Method):
        def learn(self, rollout, step):
            time.sleep(0.5)
            return {"ahead": Path("steps-taken").stat().st_size - step}

    rows = []
    settings = {"queue_length": 3, "rollout_steps": 10, "envs_per_worker": 1}
    covey.train(
        Tallied, method=Slow, sync="central", steps=60, settings=settings, callback=rows.append
    )
    assert rows[0]["ahead"] == 30


def test_rollouts_side_by_side_keep_each_environments_own_rows():
    _, collect = build_method("CartPole-v1", method="impala", envs_per_worker=1, recurrent=True)
    parts = [collect() for _ in range(4)]
    merged = side_by_side([Experience(part, []) for part in parts]).rollout
    assert merged.ended.sum() > 3
    for env, part in enumerate(parts):
        assert_close(asdict(column_of(merged, env)), asdict(part))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", ["impala", "ppo"])
def test_a_learner_on_a_gpu(method):
    settings = {"recurrent": True}
    run = covey.train(Cue, method=method, device="cuda", steps=8000, seed=1, settings=settings)
    assert covey.evaluate(run.agent, 20).mean == 1
