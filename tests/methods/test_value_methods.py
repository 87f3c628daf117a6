"""The value methods' targets and losses, against figures worked by hand."""

import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from support.envs import Counter
from support.methods import PLAIN, all_arrays, build_method, first_gradient, replayed
from torch.testing import assert_close

import covey
from covey.nets.q_heads import QHead, QHeadSettings
from covey.nets.settings import NetworkSettings
from covey.ops.returns import n_step_returns
from covey.ops.values import dueling_values
from covey.spaces import MASK

LINEAR = {
    name: value
    for name, value in PLAIN.items()
    if name not in ("gae_lambda", "entropy_weight", "value_weight")
}
REPLAY = {"replay_warmup": 10**6, "n_step": 1}


class OnlySecond(Counter):
    """After the first step, only action 1 is legal."""

    def action_masks(self):
        return [self.count[0] == 0, True]


def fixed_values(name, env=Counter, online=(1, 3), target=(4, 2), **settings):
    """Q(s, ·) is `online` and Q⁻(s, ·) is `target` in every state. Rewards are 1, 2, 3, 1, ..."""
    method, collect = build_method(env, method=name, **LINEAR | settings)
    for key, biases in (("weights", online), ("target.weights", target)):
        all_arrays(method)[key].copy_(torch.tensor([0, 0, *biases]))
    return method, collect


def taking(actions, rollout):
    rollout.actions.copy_(torch.tensor(actions).unsqueeze(1))
    return rollout


@pytest.mark.parametrize(
    ("name", "env", "targets"),
    [
        ("q", Counter, [3, 4, 5]),
        ("q", lambda: Counter(terminates=True), [3, 4, 3]),
        ("q", lambda: OnlySecond(9), [2, 3, 4]),
        ("nstep-q", Counter, [3.25, 4.5, 5]),
        ("nstep-q", lambda: Counter(terminates=True), [2.75, 3.5, 3]),
        ("nstep-q", lambda: Counter(2), [3, 4, 3]),
    ],
)
def test_the_asynchronous_targets_and_their_gradient(name, env, targets):
    method, collect = fixed_values(name, env)
    rollout = taking([0, 1, 1], collect())
    assert method.targets(rollout, 0).flatten().tolist() == targets
    method.update(rollout, 0)
    errors = np.array([1, 3, 3]) - targets
    assert first_gradient(method)[2:].tolist() == pytest.approx([errors[0], errors[1:].sum()])


def test_n_step_returns_on_the_standard_rollout():
    rewards, never = torch.tensor([[1.0], [0], [2]]), torch.zeros(3, 1, dtype=torch.bool)
    middle, next_values = torch.arange(3).unsqueeze(1) == 1, torch.tensor([[4.0], [12], [6]])
    for ends, expected in [
        ((never, never), [2.25, 2.5, 5]),
        ((middle, never), [1, 0, 5]),
        ((never, middle), [4, 6, 5]),
        ((middle, middle), [1, 0, 5]),
    ]:
        assert n_step_returns(rewards, next_values, *ends, 0.5).flatten().tolist() == expected


@pytest.mark.parametrize(
    ("env", "held_target"),
    [
        (lambda: Counter(9), 3 + 4 / 2),  # the next rollout's first action
        (Counter, 3 + 2 / 2),  # at a time limit the actor is asked, and it is greedy
        (lambda: Counter(terminates=True), 3),
    ],
)
def test_sarsa_values_the_action_that_really_follows_even_across_rollouts(env, held_target):
    method, collect = fixed_values("sarsa", env, epsilon_start=0, epsilon_end=0, lr=1e-30)
    regressed, error = [], method.squared_error

    def record(q, targets, valid):
        regressed.append((q[valid], targets[valid], valid))
        return error(q, targets, valid)

    method.squared_error = record
    method.update(taking([0, 1, 0], collect()), 0)
    method.update(taking([0, 1, 1], collect()), 0)
    (values, targets, _), (later_values, later_targets, _) = regressed
    assert (values.tolist(), targets.tolist()) == ([1, 3], [1 + 2 / 2, 2 + 4 / 2])
    assert (later_values[0], later_targets[0], len(later_targets)) == (1, held_target, 3)


def test_the_target_network_is_refreshed_when_the_runs_steps_pass_a_multiple():
    method, collect = fixed_values("q", target_steps=100)
    rollout = collect()
    assert [method.targets(rollout, step)[0].item() for step in (99, 107)] == [3, 2.5]
    all_arrays(method)["weights"].zero_()
    assert [method.targets(rollout, step)[0].item() for step in (199, 90, 230)] == [2.5, 2.5, 1]


def test_dueling_streams():
    advantages = torch.tensor([[1.0, 2, 6], [11, 12, 16]])
    assert dueling_values(torch.ones(2, 1), advantages).tolist() == [[-1, 0, 4]] * 2
    head = QHead(4, 3, QHeadSettings(dueling=True), NetworkSettings(normalize_returns=False))
    features = torch.randn(4, requires_grad=True)
    mean = head(features).mean()
    assert_close(mean, head.state_value(features)[0])
    [slope] = torch.autograd.grad(mean, features)
    assert_close(slope, head.state_value[0].weight[0] / math.sqrt(2))
    method, _ = build_method(Counter, method="dueling")
    assert method.target.at(0).head.state_value is not None


@pytest.mark.parametrize(
    ("env", "settings", "targets"),
    [
        (Counter, {}, [2, 3, 4]),
        (Counter, {"double": False}, [3, 4, 5]),
        (lambda: OnlySecond(9), {"online": (3, 1)}, [2, 3, 4]),
        (Counter, {"n_step": 2}, [2.5, 4, 4]),
        (lambda: Counter(terminates=True), {"n_step": 2}, [2.5, 3.5, 3]),
        # The returns are 2.75, 3.5 and 3, or with a bootstrap at the time limit 3, 4 and 4.
        (lambda: Counter(terminates=True), {"monte_carlo_weight": 0.1}, [2.075, 3.05, 3]),
        (Counter, {"monte_carlo_weight": 0.1}, [2.1, 3.1, 4]),
    ],
)
def test_dqn_targets(env, settings, targets):
    method, collect = fixed_values("dqn", env, **REPLAY | settings)
    method.update(collect(), 0)
    assert method.targets(replayed(method, range(3)), 0).tolist() == pytest.approx(targets)


def test_an_episode_that_never_ends_still_reaches_a_monte_carlo_replay():
    settings = {"monte_carlo_weight": 0.1, "replay_size": 40}
    method, collect = fixed_values("dqn", lambda: Counter(999), **REPLAY | settings)
    can_draw = [method.update(collect(), 0) and method.replay.buffer.can_draw for _ in range(3)]
    assert can_draw == [False, False, True]


def test_dqn_has_the_huber_loss():
    method, collect = fixed_values("dqn", online=(1.5, 9), **REPLAY)
    method.update(taking([0, 1, 1], collect()), 0)
    method.gradient_step(method.loss, replayed(method, range(3)), 0)
    assert first_gradient(method)[2:].tolist() == pytest.approx([1.5 - 2, 1 + 1])


@pytest.mark.parametrize(("step", "beta"), [(0, 0.4), (50, 0.7), (200, 1)])
def test_priorities_follow_the_errors_and_the_loss_undoes_them(step, beta):
    settings = {"priority_exponent": 0.5, "schedule_steps": 100, "target": (4, 6)}
    method, collect = fixed_values("dqn-per", **REPLAY | settings)
    method.update(taking([0, 1, 0], collect()), 0)
    batch = replayed(method, range(2))
    batch.set_priorities(torch.tensor([1.0, 3.0]))
    method.gradient_step(method.loss, batch, step)
    assert first_gradient(method)[2:].tolist() == pytest.approx([-1, -((1 / 3) ** beta)])
    assert batch.priorities.tolist() == pytest.approx([3**0.5, 2**0.5])


@pytest.mark.parametrize("envs", [1, 7])
def test_the_replay_ratio_holds_whatever_the_environments(envs):
    settings = {"replay_warmup": 0, "replay_ratio": 2, "batch_size": 20, "envs_per_worker": envs}
    method, collect = fixed_values("dqn", **settings)
    for _ in range(10):
        method.update(collect(), 0)
    assert all_arrays(method)["adam.count"] == 2 * 30 * envs // 20


@pytest.mark.parametrize(("name", "settings"), [("q", {}), ("dqn", {"replay_warmup": 0})])
def test_learning_does_not_depend_on_the_rewards_scale(name, settings):
    def weights(scale):
        class Scaled(Counter):
            def step(self, action):
                observation, reward, *rest = super().step(action)
                return observation, scale * (reward + action), *rest

        method, collect = build_method(Scaled, method=name, optimizer="rmsprop", **settings)
        for _ in range(5):
            method.update(collect(), 0)
        return method.optimizer.members[""].scale_outputs(all_arrays(method)["weights"], 1 / scale)

    assert_close(weights(1), weights(2**20))


def test_each_environment_has_its_own_epsilon_and_only_the_lowest_is_scored():
    class Paid(Counter):
        """The second environment is paid far more, which would show in the score."""

        def __init__(self, env_index):
            super().__init__()
            self.pay = 1 + 99 * (env_index % 2)

        def step(self, action):
            observation, _, *rest = super().step(action)
            return observation, self.pay, *rest

    settings = {"envs_per_worker": 2, "epsilon_end": [0.5, 0.1], "epsilon_steps": 100}
    method, collect = fixed_values("q", Paid, **settings, rollout_steps=2000)
    assert method.actor(50).epsilons == pytest.approx([0.55, 0.75])
    assert (collect(100).actions == 0).float().mean(0) == pytest.approx([0.05, 0.25], abs=0.03)
    run = covey.train(Paid, method="q", steps=192, settings=settings, quiet=True)
    assert (run.summary["score"], run.summary["episodes"]) == (3, 64)


def test_boltzmann_draws_from_the_softmax_of_the_legal_values():
    settings = {"temperature": 2 / math.log(3), "envs_per_worker": 500, "rollout_steps": 2}
    _, collect = fixed_values("q", OnlySecond, **settings)
    assert collect().actions.float().mean(1) == pytest.approx([0.75, 1], abs=0.05)


@pytest.mark.parametrize("settings", [{}, {"dueling": True, "stream_size": 5}])
def test_the_compiled_actor_is_greedy_over_the_legal_combinations(settings):
    class Panel(Counter):
        observation_space = Box(-9, 9, (3,))
        action_space = MultiDiscrete([3, 2])

        def reset(self, *, seed=None, options=None):
            return np.zeros(3, np.float32), {}

        def step(self, action):
            return self.reset()[0], 0, False, False, {}

    method, _ = build_method(Panel, method="q", **settings)
    rng = np.random.default_rng(0)
    mask = np.hstack([rng.permuted(np.tile([True, True, False], (64, 1)), axis=1)] * 2)[:, :5]
    seen = {"obs": rng.normal(size=(64, 3)).astype(np.float32), MASK: mask}
    state = method.policy.initial_state(64)
    actions = method.actor(0).greedy.act(seen, state, None).actions
    assert actions.tolist() == method.policy.act(seen, state, None).actions.tolist()
    assert len(np.unique(actions, axis=0)) > 3
    assert np.take_along_axis(mask, actions + np.array([0, 3]), 1).all()


def test_an_agents_value_is_its_best_legal_actions_in_reward_units():
    class Shop(Counter):
        action_space = Discrete(2)

        def step(self, action):
            return self.count, 1000 + 2000 * action, True, False, {}

    settings = {"schedule_steps": 3000, "replay_warmup": 0}
    agent = covey.train(Shop, method="dqn", steps=3000, seed=1, settings=settings, quiet=True).agent
    values = [agent.value([0], mask) for mask in (None, [True, False])]
    assert values == pytest.approx([3000, 1000], rel=0.05)


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("Pendulum-v1", {"method": "dqn"}, "is continuous. Use --method ppo"),
        ("Pendulum-v1", {"method": "pgq"}, "is continuous. Use --method ppo"),
        ("CartPole-v1", {"method": "dqn-cts"}, "counts images.*such as dqn"),
        ("CartPole-v1", {"bonus": "ctss"}, "cts"),
        ("CartPole-v1", {"method": "nec", "workers": 2}, "one worker.*--method dqn"),
        ("CartPole-v1", {"method": "dqn", "settings": {"recurrent": True}}, "nstep-q"),
        ("CartPole-v1", {"method": "q", "settings": {"separate_critic": True}}, "--method ppo"),
        ("CartPole-v1", {"method": "q", "settings": {"epsilon_end": []}}, "epsilon_end must be"),
        ("CartPole-v1", {"method": "dqn", "settings": {"replay_size": 9}}, "at least"),
        ("CartPole-v1", {"method": "pgq", "settings": {"entropy_weight": 0}}, "above 0"),
        ("CartPole-v1", {"method": "dueling", "settings": {"dueling": False}}, "--method nstep-q"),
    ],
)
def test_what_cannot_work_is_refused_before_starting_with_a_cure(env, options, message, tmp_path):
    with pytest.raises(covey.InputError, match=message):
        covey.train(env, **options)
    assert not list(tmp_path.iterdir())
