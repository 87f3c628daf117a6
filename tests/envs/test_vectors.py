"""Vector environments: in every autoreset mode, and as Stable-Baselines3 has them."""

from collections import Counter
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple
from gymnasium.vector import SyncVectorEnv
from support.commands import EXAMPLES, in_process, read_episodes
from support.envs import Noise
from support.marks import thorough
from support.methods import build_method, methods_that_take, small_settings
from support.vectors import Relay, Simulator, relays

import covey
from covey import InputError
from covey.config.resolve import resolve
from covey.methods.registry import METHODS
from covey.tools.check import check

KINDS = ["NextStep", "SameStep", "Disabled", "sb3"]
RELAYS = f"{Path(__file__).parents[1]}/support/vectors.py:relays"


def transitions(env, count, **settings):
    """The first of each environment's, as plain lists."""
    _, collect = build_method(env, rollout_steps=5, **settings)
    found = {}
    for rollout in (collect() for _ in range(6)):
        fields = [rollout.rewards, rollout.terminated, rollout.truncated]
        fields += [*rollout.observations.values(), *rollout.next_observations.values()]
        for t, column in rollout.valid.nonzero().tolist():
            found.setdefault(column, []).append([field[t, column].tolist() for field in fields])
    return [rows[:count] for _, rows in sorted(found.items())]


@pytest.mark.slow
@pytest.mark.parametrize("mask", [None, "info", "observation", "method"])
@pytest.mark.parametrize("kind", [*KINDS, "async"])
def test_a_vector_gives_the_transitions_of_its_environments(kind, mask):
    ours = transitions(partial(relays, kind=kind, mask=mask), 15, envs_per_worker=3)
    theirs = transitions(lambda env_index: Relay(2 + env_index, mask), 15, envs_per_worker=3)
    if mask == "method" and kind in ("SameStep", "sb3"):  # reset before it could be asked
        for row in (row for rows in theirs for row in rows if row[1] or row[2]):
            row[-1] = [True] * 3
    assert ours == theirs


@pytest.mark.parametrize("kind", KINDS)
def test_steps_and_episodes_are_counted_without_the_resets(kind):
    options = {"envs_per_worker": 2, "steps": 101, "settings": {"log_info": "lap"}, "quiet": True}
    run = covey.train(relays, env_args={"kind": kind}, **options)
    assert run.summary["steps"] in (101, 102)
    episodes = read_episodes(run.path)
    for env, (length, score) in enumerate([(2, 3), (3, 6)]):
        own = [row for row in episodes if row["env"] == str(env)]
        assert {(int(row["length"]), float(row["return"])) for row in own} == {(length, score)}
        assert [(row["lap"], row["truncated"]) for row in own[:2]] == [("1", "0"), ("2", "1")]
    assert 0 <= run.summary["steps"] - sum(int(row["length"]) for row in episodes) <= 3
    assert int(episodes[-1]["step"]) <= run.summary["steps"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "sync"),
    [
        ("dqn", "lockstep"),
        ("a3c", "hogwild"),
        thorough("ppo", "server"),
        thorough("impala", "central"),
    ],
)
def test_workers_spend_the_whole_budget_though_their_resets_differ(method, sync):
    def make(env_index, num_envs):
        return SyncVectorEnv([partial(Relay, 1 + env_index)] * num_envs)

    settings = small_settings(method) | {"workers": 2, "sync": sync}
    run = covey.train(make, method=method, steps=600, settings=settings, quiet=True)
    assert 600 <= run.summary["steps"] < (604 if sync in ("lockstep", "server") else 620)  # a race
    assert run.summary["restarts"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", METHODS)
def test_every_method_trains_on_one_and_is_evaluated(name):
    is_discrete = name in methods_that_take("discrete")
    sight = Box(0, 255, (16, 16, 1), np.uint8) if "cts" in name else Box(-1, 1, (3,))
    actions = Discrete(3) if is_discrete else Box(-1, 1, (2,))
    single = partial(Noise, sight, actions, masked=is_discrete, ending=0.3)
    settings = small_settings(name) | {"workers": 1, "sync": "local"}
    run = covey.train(
        lambda: SyncVectorEnv([single] * 2), method=name, steps=80, settings=settings, quiet=True
    )
    assert (run.summary["steps"] in (80, 81), run.summary["restarts"]) == (True, 0)
    assert covey.evaluate(run.agent, 3).episodes == 3


def test_nested_spaces_and_masks_reach_each_environment():
    sight = Dict(a=Box(-1, 1, (2,)), b=Tuple([Discrete(3, start=4), MultiDiscrete([2, 2])]))
    single = partial(Noise, sight, Dict(gear=Discrete(3, start=2), push=Box(0, 5, (2,))), True)
    run = covey.train(lambda: SyncVectorEnv([single] * 3), steps=200, quiet=True)
    env = run.agent.make_env()
    observation, info = env.reset(seed=1)
    for _ in range(15):
        assert observation in sight
        action = run.agent.act(observation, mask=info["action_mask"])
        observation, _, _, truncated, info = env.step(action)
    assert (truncated, run.summary["restarts"]) == (True, 0)


@pytest.mark.parametrize(
    ("options", "final"),
    [({}, 3), ({"says_mode": False}, 3), ({"gives_finals": False}, 2)],
    ids=["finals as an array", "no mode given", "no finals: the last that was seen"],
)
def test_a_simulator_of_arrays_bootstraps_from_where_its_episode_ended(options, final):
    rollout = build_method(partial(Simulator, **options), rollout_steps=4)[1]()
    assert rollout.observations["obs"][:, 0, 0].tolist() == [0, 1, 2, 0]
    assert rollout.next_observations["obs"][:, 0, 0].tolist() == [1, 2, final, 1]
    assert rollout.valid.all()


def test_a_simulator_that_hides_how_it_resets_is_not_misread():
    with pytest.raises(InputError, match=r"does not say when it resets.*autoreset_mode"):
        covey.train(partial(Simulator, False, False), steps=200, quiet=True)
    assert "does not say when it resets" in resolve(partial(Simulator, False), {}, {}).notes[0]
    problems = [finding.problem for finding in check(partial(Simulator, False), {}).findings]
    assert "does not say when it resets" in " ".join(problems)


def test_the_example_is_learned():
    example = f"{EXAMPLES}/vector.py:Walkers"
    assert not check(example, {}).findings
    run = covey.train(example, envs_per_worker=256, steps=60_000, seed=1, quiet=True)
    assert covey.evaluate(run.agent, 200).mean > -6.5  # the best is -5.5


@pytest.mark.parametrize(
    "fault",
    [lambda seen, _: seen.fill(np.nan), lambda _, rewards: rewards.fill(np.inf), lambda *_: 1 / 0],
)
def test_a_vector_that_fails_is_rebuilt_and_loses_only_its_open_episodes(fault):
    faults = iter([None, fault, None])  # the first copy is only looked at
    run = covey.train(lambda: Simulator(fault=next(faults)), steps=80, quiet=True)
    assert (run.summary["restarts"], run.summary["steps"]) == (1, 80)
    assert {row["return"] for row in read_episodes(run.path)} == {"3.0"}


@pytest.mark.parametrize(
    ("env", "args", "given", "width"),
    [
        (relays, {}, {}, 16),
        (relays, {}, {"envs_per_worker": 5}, 5),
        (relays, {"num_envs": 5}, {}, 5),
        (relays, {"num_envs": 5}, {"envs_per_worker": "5"}, 5),
        (partial(relays, num_envs=5), {}, {}, 5),
        (lambda **args: relays(**args), {"num_envs": 5}, {}, 5),
        (lambda: relays(5), {}, {}, 5),
        (lambda num_envs: relays(5), {}, {}, 5),
        ("CartPole-v1", {"num_envs": 5}, {}, 5),
    ],
)
def test_the_width_is_what_was_asked_or_else_the_vectors_own(env, args, given, width):
    config = resolve(env, args, given)
    assert (config.task.is_vector, config.run.envs_per_worker) == (True, width)
    envs = config.job().make_envs(range(width), 0, None)
    assert len(envs.observations["obs"]) == width


def normalized_by_sb3():
    from stable_baselines3.common.vec_env import VecNormalize

    return VecNormalize(relays(2, "sb3"))


@pytest.mark.parametrize(
    ("env", "args", "given", "message"),
    [
        (lambda: relays(5), {}, {"envs_per_worker": 4}, "vector of 5.*num_envs parameter"),
        (relays, {"num_envs": 5}, {"envs_per_worker": 4}, "the same number"),
        (relays, {"num_envs": 0}, {}, "envs_per_worker"),
        (
            lambda: type("Wide", (Simulator,), {"num_envs": 5})(),
            {},
            {},
            r"\(5, 1\).*a row for every",
        ),
        (gym.vector.VectorEnv, {}, {}, "single_observation_space"),
        (lambda: gym.wrappers.vector.NormalizeReward(relays(2)), {}, {}, "running statistics"),
        (normalized_by_sb3, {}, {}, "VecNormalize keeps running statistics"),
    ],
)
def test_a_vector_that_cannot_work_is_refused(env, args, given, message):
    with pytest.raises(InputError, match=message):
        resolve(env, args, given)


@pytest.mark.parametrize("name", methods_that_take("discrete", "vectors"))
def test_the_defaults_suit_a_wide_vector_and_a_narrow_one(name):
    usual, wide, narrow = (
        resolve("CartPole-v1", args, {"method": name})
        for args in ({}, {"num_envs": 2048}, {"num_envs": 2})
    )
    assert wide.method_settings.rollout_steps <= usual.method_settings.rollout_steps
    assert wide.run.steps > 5 * usual.run.steps
    batch = usual.run.envs_per_worker * usual.method_settings.rollout_steps
    assert 2 * narrow.method_settings.rollout_steps == pytest.approx(batch, rel=0.1)
    assert resolve("CartPole-v1", {"num_envs": 2048}, wide.values()).values() == wide.values()


@pytest.mark.parametrize("kind", KINDS)
def test_evaluation_and_the_agents_own_environment_take_long_episodes_as_often_as_short(kind):
    agent = covey.train(lambda: relays(4, kind, "info"), steps=1, quiet=True).agent
    result = covey.evaluate(agent, 12)
    assert Counter(result.lengths) == dict.fromkeys([2, 3, 4, 5], 3)
    assert sorted(set(result.scores)) == [3, 6, 10, 15]
    assert not any(result.truncated[:4])
    assert covey.evaluate(agent, 4, max_steps=3).lengths.count(3) == 3

    env, lengths = agent.make_env(), Counter()
    for seed in range(80):
        (observation, info), ends = env.reset(seed=seed), [False]
        while not any(ends):
            observation, _, *ends, info = env.step(agent.act(observation, mask=info["action_mask"]))
        lengths[observation[1]] += 1
    assert set(lengths) == {2, 3, 4, 5}
    assert min(lengths.values()) > 10


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["NextStep", thorough("sb3")])
def test_the_commands_take_one(kind, capsys):
    args = ["--env-arg", f"kind={kind}", "--env-arg", "mask=info", "--env-arg", "num_envs=3"]
    checkup = check(RELAYS, {"kind": kind, "mask": "info", "num_envs": 3})
    assert not checkup.findings
    assert "a vector of 3" in checkup.facts[0]
    in_process("train", RELAYS, *args, "--method", "dqn", "--steps", 1500, "--out", "run")
    in_process("resume", "run", "--steps", 1600)
    assert "starts fresh episodes in 3 of its environments" in capsys.readouterr().err
    in_process("resume", "run", "--steps", 1700, "--env-arg", "num_envs=5")
    assert {row["env"] for row in read_episodes(Path("run"))} == set("01234")
    in_process("watch", "run", "--video", "film.gif")
    assert Path("film.gif").stat().st_size
    in_process("export", "run", "--onnx", "agent.onnx")
    inputs = {"obs": np.ones((1, 2), np.float32), "mask": np.array([[False, False, True]])}
    assert onnxruntime.InferenceSession("agent.onnx").run(None, inputs)[0].tolist() == [3]


@pytest.mark.slow
def test_a_wide_simulator_is_learned_on_the_defaults():
    run = covey.train(CartPoleVectorEnv, envs_per_worker=1024, target_score=475, seed=1, quiet=True)
    assert run.summary["stop_reason"] == "target"
    assert covey.evaluate(covey.load(run.path, env="CartPole-v1"), 5).mean > 427
