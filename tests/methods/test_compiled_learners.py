"""Each compiled learner against its method's own `learn`, which is the reference."""

import threading
from dataclasses import replace

import hypothesis
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector import SyncVectorEnv
from hypothesis import strategies as st
from support.envs import Noise
from support.methods import all_arrays, build_method, replace_built_in, taken_by

from covey.methods.compiled.learner import CompiledLearner
from covey.methods.ppo import PPO

SIGHTS = [
    Box(-3, 3, (5,)),
    Box(0, 255, (2, 3), np.uint8),
    Discrete(7, start=2),
    Dict(a=Box(-1, 1, (2,)), b=MultiDiscrete([3, 1000]), c=MultiBinary(2)),
]
CHOICES = [Discrete(5), MultiDiscrete([3, 2]), Tuple([Discrete(3), MultiBinary(1)])]
NUMBERS = [Box(-2, 1, (1,)), Box(-1, 1, (3,))]
ACTIONS = {"ppo": CHOICES + NUMBERS, "a3c": CHOICES + NUMBERS, "dqn": CHOICES, "sac": NUMBERS}
WIDTHS = st.lists(st.integers(2, 70), max_size=2)
SETTINGS = {
    "hidden_sizes": WIDTHS,
    "q_sizes": WIDTHS,
    "activation": st.sampled_from(["relu", "silu", "elu", "tanh"]),
    "optimizer": st.sampled_from(["muon", "adam", "rmsprop"]),
    "loss_reduction": st.sampled_from(["mean", "sum"]),
    "max_grad_norm": st.sampled_from([0.05, 1e6]),
    "gamma": st.sampled_from([0.5, 0.99, 1]),
    "gae_lambda": st.sampled_from([0, 0.8, 1]),
    "entropy_weight": st.sampled_from([0, 0.5]),
    "value_weight": st.sampled_from([0.3, 2]),
    "muon_weight_decay": st.sampled_from([0, 0.5]),
    "minibatch_size": st.sampled_from([23, 500]),
    "clip_range": st.sampled_from([0.001, 0.2]),
    "batch_size": st.sampled_from([17, 300]),
    "n_step": st.integers(1, 3),
    "critics": st.integers(1, 3),
    "policy_delay": st.integers(1, 2),
    "stream_size": st.sampled_from([0, 9]),
    "monte_carlo_weight": st.sampled_from([0, 0.3]),
    **dict.fromkeys(
        [
            *("separate_critic", "normalize_observations", "normalize_returns"),
            *("normalize_features", "muon_damping", "standardize_advantages", "anneal_clip"),
            *("epsilon_greedy", "double", "dueling", "prioritized"),
        ],
        st.booleans(),
    ),
}


def twins(name, env, settings):
    """The compiled method, the reference, and what collects for them."""
    settings |= {"envs_per_worker": 3, "rollout_steps": 20, "replay_warmup": 0, "epochs": 2}
    settings |= {"replay_size": 1000, "target_steps": 100, "adam_eps": 1e-3, "lr": 1e-3}
    settings["replay_ratio"] = settings.get("batch_size", 128) / 25
    if name in ("dqn", "sac"):
        settings["separate_critic"] = name == "sac"
    (ours, collect), (reference, _) = (
        build_method(env, compile=compile, **taken_by(name, settings)) for compile in (True, False)
    )
    return ours, reference, collect


@pytest.mark.slow
@pytest.mark.parametrize("name", ACTIONS)
@hypothesis.settings(max_examples=30, phases=[hypothesis.Phase.generate])
@hypothesis.given(data=st.data(), settings=st.fixed_dictionaries(SETTINGS), idles=st.booleans())
def test_the_same_update_and_metrics_over_random_settings(name, data, settings, idles):
    sight, actions = (data.draw(st.sampled_from(kinds)) for kinds in (SIGHTS, ACTIONS[name]))
    is_masked = actions in CHOICES and data.draw(st.booleans())
    settings["epsilon_greedy"] &= isinstance(actions, Discrete)
    settings["normalize_features"] &= name != "sac"

    def single():
        return Noise(sight, actions, is_masked, ending=0.1)

    env = (lambda: SyncVectorEnv([single] * 3)) if idles else single
    ours, reference, collect = twins(name, env, settings)
    torch.manual_seed(0)
    for parameter in ours.network.parameters():  # so that every term has a say
        parameter.data.add_(torch.randn_like(parameter), alpha=0.1)
    for optimizer in ours.optimizer.members.values():
        optimizer.push()

    for step in (60, 120, 180):
        for key, tensor in all_arrays(ours).items():
            all_arrays(reference)[key].copy_(tensor)
        before = {key: tensor.clone() for key, tensor in all_arrays(ours).items()}
        rollout, _ = collect(step), reference.actor(step)  # acting takes up the newest weights
        assert (rollout.steps < rollout.size) == idles
        mine, theirs = (method.update(rollout, step) for method in (ours, reference))
        assert mine == pytest.approx(theirs, rel=5e-3, abs=1e-4)
        for key, expected in all_arrays(reference).items():
            error, change = (
                (tensor.double() - expected.double()).nan_to_num().norm()
                for tensor in (all_arrays(ours)[key], before[key])
            )
            assert error <= 0.02 * change + 1e-6 * expected.double().nan_to_num().norm(), key
    assert isinstance(ours._compiled, CompiledLearner)
    assert reference._compiled is None


@pytest.mark.parametrize("name", ["ppo", "sac"])
def test_a_second_core_changes_no_bit(name, monkeypatch):
    monkeypatch.setattr("covey.methods.compiled.sac._LEAST_FOR_A_THREAD", 0)
    results = []
    for cores in (1, 2):
        monkeypatch.setattr("covey.methods.compiled.second_core.usable_cores", lambda n=cores: n)
        method, _, collect = twins(name, "Pendulum-v1", {})
        threads = set(threading.enumerate())
        metrics = [method.update(collect(), step) for step in (60, 120)]
        assert len(set(threading.enumerate()) - threads) == cores - 1
        results.append([metrics, {key: x.tolist() for key, x in method.state().common.items()}])
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("name", "settings"), [("a2c", {}), ("dqn-per", {}), ("ppo", {"preset": "paper"})]
)
def test_a_method_that_only_has_other_settings_is_compiled_too(name, settings):
    assert build_method("CartPole-v1", method=name, **settings)[0]._compiled


@pytest.mark.parametrize(
    ("actions", "settings"),
    [
        (Discrete(2), {"method": "a3c-lstm"}),
        (Discrete(2), {"method": "pgq"}),
        (Tuple([Discrete(2), NUMBERS[0]]), {"method": "ppo"}),
        (NUMBERS[0], {"method": "sac", "normalize_features": True}),
    ],
)
def test_other_networks_learn_in_pytorch(actions, settings):
    method, collect = build_method(lambda: Noise(SIGHTS[0], actions), **settings)
    method.update(collect(), 1)
    assert method._compiled is None


def test_the_code_of_a_subclass_is_never_passed_over(monkeypatch):
    class Louder(PPO):
        def loss(self, batch, step):
            return super().loss(batch, step).plus({"heard": 1})

    replace_built_in(monkeypatch, "ppo", Louder)
    method, collect = build_method("CartPole-v1")
    assert method.update(collect(), 1)["heard"] == 1


@pytest.mark.parametrize("name", ["ppo", "a3c", "dqn", "sac"])
def test_a_rollout_of_resets_alone_moves_no_weight(name):
    env = "Pendulum-v1" if name == "sac" else "CartPole-v1"
    ours, reference, collect = twins(name, env, {"entropy_weight": 0})
    rollout = collect()
    none = torch.zeros_like(rollout.valid)
    finals = {key: rows[:0] for key, rows in rollout.final_observations.items()}
    idle = {"valid": none, "terminated": none, "truncated": none, "final_observations": finals}
    for method in (ours, reference):
        before = all_arrays(method)["weights"].clone()
        method.update(replace(rollout, rewards=0 * rollout.rewards, **idle), 1)
        assert torch.equal(all_arrays(method)["weights"], before)
        assert all(tensor.isfinite().all() for tensor in method.state().common.values())
