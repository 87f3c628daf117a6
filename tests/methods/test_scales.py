"""Learning is the same at any scale of features, rewards and batches, and after a stray value."""

from functools import partial

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from support.envs import Cue, Jolt, stacked_lamp
from support.methods import build_method, small_settings

import covey
from covey.methods.common.gradient import Loss
from covey.nets.return_scale import RewardPeak

QUICK = {"sac": {"steps": 2000, "replay_ratio": 32}, "dqn": {"steps": 6000}}
QUICK["dqn-per"] = QUICK["dqn"]


def score_after(method, **quirks):
    """On the same task with no stray, as a share of the best."""
    quirks["dial"] = method == "sac"
    settings = {"steps": 12_000} | QUICK.get(method, {})
    run = covey.train(Jolt, env_args=quirks, method=method, seed=1, settings=settings, quiet=True)
    calm = covey.load(run.path, env=Jolt, env_args={"stray": 0, "glitch": None})
    return covey.evaluate(calm).mean / quirks.get("pay", 1)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["dqn", "dqn-per", "q", "sac", "a3c", "pgq"])
def test_one_large_reward_is_forgotten(method):
    assert score_after(method, stray=-1000) > 0.95


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "quirks"),
    [
        ("ppo", {"size": 1e-9}),
        ("ppo", {"size": 1e20}),
        ("ppo", {"glitch": 1e9}),
        ("a3c", {"glitch": 1e9}),
        ("a3c", {"pay": 1e-9}),
        ("trpo", {"pay": 1e-9}),
        ("q", {"pay": 1e-12, "size": 1e-9}),
    ],
    ids=str,
)
def test_features_and_rewards_of_any_size_are_learned(method, quirks):
    assert score_after(method, **quirks) > 0.95


@pytest.mark.parametrize(("name", "env"), [("dueling", "CartPole-v1"), ("sac", "Pendulum-v1")])
def test_a_change_of_scale_leaves_the_values_as_they_were(name, env):
    method, collect = build_method(env, method=name, **small_settings(name))
    method.update(rollout := collect(), 0)
    policy, state = method.policy, rollout.initial_state
    scale = policy.critics.scale if name == "sac" else policy.head.scale
    before, size = policy.value(rollout.observations, state), scale.size()
    for _ in range(3):
        method.observe_rewards(scale, 1000 * rollout.rewards)
    assert scale.size() > 100 * size
    assert before.all()
    assert torch.equal(policy.value(rollout.observations, state), before)


def test_necs_memory_holds_no_stray():
    method, collect = build_method(partial(Jolt, stray=-1000), method="nec", n_step=3)
    lowest = []
    for step in range(6):
        method.update(rollout := collect(), step)
        lowest.append(rollout.rewards.min())
    assert min(lowest) < -900
    assert -3 < method.memory.values.min() <= method.memory.values.max() < 3


def test_a_rare_reward_counts_while_it_keeps_coming():
    peak, sizes = RewardPeak(), []
    for rollout in range(2000):
        is_rare = rollout % 50 == 49 and rollout < 500
        peak.update(torch.tensor([100.0 if is_rare else 1.0, -1.0]), lambda alone: [alone])
        sizes.append(peak.size)
    assert (set(sizes[:149]), set(sizes[300:500]), sizes[-1]) == ({1}, {100}, 1)


@pytest.mark.parametrize(("name", "loss"), [("pgq", "q_loss"), ("unreal", "auxiliary_loss")])
@pytest.mark.parametrize("envs", [1, 2, 8])
def test_a_replay_loss_has_one_weight_whatever_the_batch(name, loss, envs, monkeypatch):
    settings = small_settings(name) | {"envs_per_worker": envs, "replay_size": 1000}
    method, collect = build_method("CartPole-v1", method=name, **settings)
    monkeypatch.setattr(method, loss, lambda *_: ({}, torch.ones(())))
    monkeypatch.setattr(method, "loss", lambda *_: Loss(torch.zeros(()), 1, {}))
    totals = []
    for _ in range(4):
        method.replay.add(rollout := collect())
        totals.append(method.joint_loss(rollout, 0).mean)
    assert sum(totals) / 4 == 1


@pytest.mark.slow
def test_the_network_is_no_larger_for_a_billion_states_and_still_tells_them_apart():
    def train(states):
        env = partial(Cue, Discrete(states, start=-3), lambda cue: states - 5 + cue)
        return covey.train(env, steps=5000, seed=1, quiet=True).agent

    agents = [train(size) for size in (1000, 10**9)]
    assert [covey.evaluate(agent).mean for agent in agents] == [1, 1]
    assert len({sum(x.numel() for x in agent._model.policy.parameters()) for agent in agents}) == 1
    codes = agents[0]._model.policy.inputs[0](torch.arange(-3, 997))
    assert len(codes.unique(dim=0)) == 1000


@pytest.mark.parametrize("method", ["a3c", "unreal", "dqn-cts"])
def test_a_stack_of_colour_frames_is_convolved(method):
    settings = small_settings(method)
    run = covey.train(
        partial(stacked_lamp, 32), method=method, workers=1, steps=48, settings=settings
    )
    policy = run.agent._model.policy
    assert policy.encoder.branches[0].layers[0].in_channels == 2 * 3
    stack = torch.arange(2 * 32 * 32 * 3).view(2, 32, 32, 3)
    assert torch.equal(policy.inputs[0].field.as_images(stack), torch.cat([*stack], dim=2))


def test_the_normaliser_of_images_outlasts_a_screen():
    """What is saved must serve the whole game, and not only the level that came last."""
    method, _ = build_method(
        partial(Cue, Box(0, 255, (16, 16), np.uint8), lambda _: np.zeros((16, 16), np.uint8))
    )
    for shade in [0] * 100 + [200] * 8:
        method.network.observe({"obs": torch.full((1000, 1, 16, 16), shade)}, method.sync.gather)
    assert method.network.inputs[0].centre.max() < 20


@pytest.mark.parametrize("name", ["a3c", "a3c-repeat", "feudal"])
def test_an_action_that_other_workers_have_ruled_out_is_pushed_no_further(name):
    method, collect = build_method(Cue, method=name, workers=2, **small_settings(name))
    rollout = collect()
    rollout.rewards.copy_(-1.0 * (rollout.actions == 0))
    # As if the others had learned, meanwhile, never to take action 0.
    network, [optimizer, *_] = method.network, method.optimizer.members.values()
    acted = optimizer.weights.clone()
    with torch.no_grad():
        if name == "feudal":
            network.core.embed_actions.weight.mul_(300)
        else:
            getattr(network.actor, "action", network.actor).logits.bias[0] = -50
    optimizer.push()
    optimizer.try_out(acted)
    assert abs(method.update(rollout, 0)["policy_loss"]) < 1  # it would be some tens
