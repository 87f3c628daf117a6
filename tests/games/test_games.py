import json
from functools import partial

import numpy as np
import onnxruntime
import pytest
import torch
from support.commands import EXAMPLES, in_process, read_episodes, read_metrics
from support.games import TICTACTOE, Auction, Relay, Unreadable, Vanishing, relay_in_turns
from support.methods import build_method, small_settings

import covey
from covey.config.resolve import resolve
from covey.envs.games.game import Game
from covey.envs.live import set_attribute
from covey.runtime.games.pool import surprise
from covey.tools.check import check

SIGNAL = f"{EXAMPLES / 'game.py'}:Signal"
RELAY_SCORE = (3 + 36 + 69) / 3


@pytest.fixture(scope="module")
def signal_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("signal")
    settings = {"rollout_steps": 16}
    return covey.train(SIGNAL, steps=15_000, seed=1, out=out, settings=settings, quiet=True)


@pytest.fixture(scope="module")
def tictactoe_run(tmp_path_factory):
    out, settings = tmp_path_factory.mktemp("tictactoe"), {"rollout_steps": 32}
    return covey.train(TICTACTOE, steps=15_000, seed=1, out=out, settings=settings, quiet=True)


@pytest.mark.parametrize("env", [Relay, relay_in_turns])
def test_each_agents_steps_are_its_own_as_agents_come_and_go(env):
    _, collect = build_method(env, method="ppo", envs_per_worker=2, rollout_steps=10)
    for rollout in (collect(), collect()):
        agents, steps = rollout.observations["obs"].unbind(2)
        assert rollout.valid.all()
        assert rollout.next_observations["obs"].equal(torch.stack([agents, steps + 1], 2))
        assert rollout.rewards.equal(10 * agents + steps)
        assert rollout.actions.equal(steps.long() % 2)
        is_last = steps - agents == 2
        assert rollout.terminated.equal(is_last & (agents < 2))
        assert rollout.truncated[is_last & (agents == 2)].all()
        goes_on = ~rollout.ended[:-1]  # so that a return follows one agent
        assert agents[1:][goes_on].equal(agents[:-1][goes_on])
        assert steps[1:][goes_on].equal(steps[:-1][goes_on] + 1)


@pytest.mark.parametrize("env", [Relay, relay_in_turns, Relay()])
def test_the_score_is_the_mean_of_the_agents_returns(env):
    run = covey.train(env, steps=160, quiet=True)
    assert {(row["return"], row["length"]) for row in read_episodes(run.path)} == {("36.0", "9")}
    assert covey.evaluate(run.agent, 2).scores == [RELAY_SCORE] * 2
    assert run.agent.act([1, 1], mask=[0, 1]) == run.agent.player(2).act([1, 1], mask=[0, 1]) == 1


@pytest.mark.parametrize("method", ["a3c", "dqn", "trpo"])
def test_other_methods_train_each_team(method):
    settings = small_settings(method) | {"memory_traces": True}
    run = covey.train(SIGNAL, method=method, steps=64, settings=settings, quiet=True)
    assert {"grad_norm", "team1/grad_norm"} <= {
        name for row in read_metrics(run.path) for name in row
    }


def test_a_game_that_fails_is_rebuilt_and_joined_to_nothing():
    job = resolve(partial(Relay, fails_at=103), {}, {"envs_per_worker": 1, "seed": 1}).job()
    failures, method = [], build_method(Relay, method="ppo")[0]
    rollout = job.build_collector(method, 0, 1, lambda *what: failures.append(what))(0, 250).rollout
    assert ["the baton was dropped" in text for _, text in failures] == [True]
    steps, goes_on = rollout.observations["obs"][..., 1], ~rollout.ended[:-1]
    assert steps[1:][goes_on].equal(steps[:-1][goes_on] + 1)


@pytest.mark.slow
def test_agents_with_unlike_spaces_learn_a_policy_each(signal_run):
    agent = covey.load(signal_run.path / "agent.safetensors", env=SIGNAL)
    scout, runner = map(agent.player, agent.players)
    assert [runner.act(scout.act(door)) for door in range(3)] == [0, 1, 2]
    assert covey.evaluate(agent, 20).mean == 1
    assert (scout.action_space.n, runner.action_space.n) == (4, 3)
    with pytest.raises(covey.InputError, match=r"agent.player\(NAME\), or --player: scout, runner"):
        agent.act(0)
    with pytest.raises(covey.InputError, match="Did you mean 'scout'"):
        agent.player("scot")

    in_process("export", signal_run.path, "--onnx", "runner.onnx", "--player", "runner")
    [doors] = onnxruntime.InferenceSession("runner.onnx").run(None, {"obs": np.arange(4)})
    assert doors.tolist() == runner.act_batch(np.arange(4)).tolist()


@pytest.mark.slow
def test_every_team_goes_on_after_a_warm_start_and_on_more_workers(signal_run):
    run = covey.train(SIGNAL, init_from=signal_run.path, steps=64, quiet=True)
    run = covey.resume(run.path, steps=1000, workers=2, quiet=True)
    assert (run.summary["workers"], covey.evaluate(run.agent, 20).mean) == (2, 1)


@pytest.mark.slow
def test_self_play_beats_random_moves_from_both_seats_as_its_rating_rises(tictactoe_run, capsys):
    in_process("eval", tictactoe_run.path, "--episodes", 100, "--opponent", "random", "--json")
    result = json.loads(capsys.readouterr().out)
    assert result["seats"] == ["player_1", "player_2"] * 50
    assert result["wins"] + result["draws"] + result["losses"] == 100
    assert result["mean"] == (result["wins"] - result["losses"]) / 100 > 0.5
    assert covey.evaluate(tictactoe_run.agent, 100).scores == result["scores"]
    ratings = [row["rating"] for row in read_metrics(tictactoe_run.path)]
    assert ratings[-1] > ratings[0] + 50


@pytest.mark.slow
def test_one_run_plays_another_and_can_be_watched_and_resumed(tictactoe_run):
    novice = covey.train(TICTACTOE, steps=16, quiet=True)
    result = covey.evaluate(novice.agent, 60, opponent=tictactoe_run.path)
    assert result.losses > 2 * result.wins
    assert not result.deterministic

    agent = covey.load(tictactoe_run.path, env_args={"screen_height": 100})
    watched = covey.watch(agent, "game.gif", episodes=2, opponent=novice.agent)
    assert watched.scores == covey.evaluate(agent, 2, opponent=novice.agent).scores

    before = read_metrics(tictactoe_run.path)
    covey.resume(tictactoe_run.path, steps=15_100, quiet=True)
    assert read_metrics(tictactoe_run.path)[-1]["rating"] == pytest.approx(
        before[-1]["rating"], abs=25
    )


def test_self_play_is_for_zero_sum_games_alone():
    assert resolve(TICTACTOE, {}, {}).run.self_play
    assert not resolve(TICTACTOE, {}, {"self_play": False}).job().game.is_self_play
    assert not resolve(SIGNAL, {}, {}).run.self_play


def test_a_rating_moves_by_what_elo_did_not_expect():
    assert [surprise(margin, 0) for margin in (2, 0, -2)] == [0.5, 0, -0.5]
    assert surprise(1, 400) == pytest.approx(1 / 11)


@pytest.mark.parametrize(
    ("env", "settings", "words"),
    [
        (Relay, {"recurrent": True}, "an LSTM learns from unbroken episodes.*memory_traces"),
        (Relay, {"method": "cem"}, "cem learns from unbroken episodes"),
        (Relay, {"method": "impala"}, "--sync hogwild"),
        (Vanishing, {}, "left agents before it was told its last reward"),
        (Unreadable, {}, "NaN or infinity"),
        ("CartPole-v1", {"self_play": True}, "a game of two"),
        (type("Nobody", (Relay,), {"possible_agents": []}), {}, "Give it possible_agents"),
        (partial(Relay, fails_at=2), {}, "could not be played: RuntimeError: the baton"),
    ],
)
def test_what_cannot_work_is_refused(env, settings, words):
    with pytest.raises(covey.InputError, match=words):
        resolve(env, {}, settings)


@pytest.mark.parametrize(("env", "words"), [(Relay, "has 3 agents"), ("CartPole-v1", "has one")])
def test_an_opponent_needs_a_game_of_two(env, words):
    with pytest.raises(covey.InputError, match=words):
        covey.evaluate(covey.train(env, steps=16, quiet=True).agent, opponent="random")


def test_a_game_can_be_checked(capsys):
    in_process("check", SIGNAL)
    assert "a game of 2 agents" in capsys.readouterr().out
    assert any(
        "NaN" in one.problem for one in check(Unreadable, {}).findings if one.breaks_training
    )


def test_among_three_rivals_the_score_is_one_seats_against_random_moves():
    run = covey.train(Auction, steps=2500, seed=1, settings={"rollout_steps": 16}, quiet=True)
    result = covey.evaluate(run.agent, 30)
    assert result.seats == ["0", "1", "2"] * 10
    assert (result.losses, result.mean) == (0, pytest.approx(1, abs=0.3))
    assert run.summary["score"] > 0


def test_what_an_agent_is_paid_after_it_has_left_counts_in_the_score():
    class Pension(Relay):
        def step(self, actions):
            observations, rewards, *rest = super().step(actions)
            return observations, rewards | ({} if self.agents else {0: 300}), *rest

    runs = (covey.train(env, steps=16, quiet=True) for env in (Relay, Pension))
    plain, paid = (covey.evaluate(run.agent, 1).mean for run in runs)
    assert paid == plain + 100


def test_many_agents_get_longer_rollouts_of_fewer_games():
    config = resolve(type("Crowd", (Auction,), {"possible_agents": range(32)}), {}, {})
    assert (config.method_settings.rollout_steps, config.run.envs_per_worker) == (512, 2)


def test_an_attribute_reaches_the_game_though_coveys_adapter_has_its_name():
    game = Game(type("Long", (Relay,), {"length": 8})())
    set_attribute(game, "length", 3)
    assert (game.length, game.inner.length) == (0, 3)


@pytest.mark.slow
def test_every_team_keeps_its_replay_on_other_workers():
    options = {"method": "dqn", "settings": {"replay_warmup": 1000}, "quiet": True}
    run = covey.train(SIGNAL, steps=512, **options)
    before = read_metrics(run.path)[-1]
    covey.resume(run, steps=560, settings={"envs_per_worker": 2}, quiet=True)
    after = read_metrics(run.path)[-1]
    assert all(after[name] >= before[name] for name in ("replay_warmup", "team1/replay_warmup"))
    assert run.agent.player("runner").make_env().possible_agents == ["scout", "runner"]
