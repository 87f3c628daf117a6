import statistics
import tomllib
from itertools import pairwise

import pytest
from support.commands import read_episodes, read_metrics, read_summary
from support.envs import Counter
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import covey
from covey.storage.model_file import Model


def test_the_summary_agrees_with_the_logs(cartpole_run):
    folder = cartpole_run.path
    summary, rows, episodes = read_summary(folder), read_metrics(folder), read_episodes(folder)
    assert summary == cartpole_run.summary
    fixed = {"format_version": 1, "env": "CartPole-v1", "method": "a3c", "seed": 1, "workers": 1}
    assert summary.items() >= (fixed | {"restarts": 0, "stop_reason": "steps"}).items()
    assert {"covey", "torch", "gymnasium"} <= set(summary["versions"])

    assert ",".join(episodes[0]) == "step,seconds,worker,env,return,length,truncated"
    assert summary["episodes"] == len(episodes)
    last_20 = statistics.fmean(float(episode["return"]) for episode in episodes[-20:])
    assert summary["score"] == rows[-1]["score"] == last_20
    assert all(episode["truncated"] == "0" for episode in episodes if int(episode["length"]) < 500)

    assert all(earlier["step"] < later["step"] for earlier, later in pairwise(rows))
    assert rows[-1]["step"] == summary["steps"]
    assert rows[-1]["lr"] < rows[0]["lr"]
    assert {"seconds", "policy_loss", "value_loss", "entropy"} <= set(rows[0])


def test_tensorboard_reads_one_curve_for_each_metric(cartpole_run):
    events = EventAccumulator(str(cartpole_run.path / "tensorboard")).Reload()
    rows = read_metrics(cartpole_run.path)
    assert set(events.Tags()["scalars"]) == set().union(*rows) - {"step", "seed"}
    assert [event.step for event in events.Scalars("entropy")] == [row["step"] for row in rows]
    assert events.Scalars("score")[-1].value == pytest.approx(rows[-1]["score"])


def test_a_runs_config_trains_the_same_run_again():
    first = covey.train("Pendulum-v1", steps=4000, env_args={"g": 5.0}, gamma=0.9, quiet=True)
    second = covey.train(config=first.path / "config.toml", quiet=True)
    assert first.path != second.path
    assert len({(run.path / "config.toml").read_text() for run in (first, second)}) == 1
    assert first.summary["score"] == second.summary["score"] is not None
    assert second.agent.make_env().unwrapped.g == 5


def test_a_saved_config_takes_another_worker_count(cartpole_run):
    run = covey.train(config=cartpole_run.path / "config.toml", workers=2, steps=10, quiet=True)
    assert tomllib.loads((run.path / "config.toml").read_text())["sync"] == "hogwild"


def test_a_run_is_never_overwritten(cartpole_run):
    before = (cartpole_run.path / "agent.safetensors").read_bytes()
    with pytest.raises(covey.InputError, match=r"already holds a run.*Choose another --out"):
        covey.train("CartPole-v1", out=cartpole_run.path)
    assert (cartpole_run.path / "agent.safetensors").read_bytes() == before


def test_an_out_that_is_a_file_is_refused(tmp_path):
    (tmp_path / "notes").write_text("keep")
    for out in ("notes", "notes/run"):
        with pytest.raises(covey.InputError, match="Cannot make the run folder"):
            covey.train("CartPole-v1", out=out)


def test_the_score_is_null_before_any_episode_and_steps_overshoot_by_under_a_rollout():
    run = covey.train(lambda: Counter(900), steps=1000, envs_per_worker=3, quiet=True)
    assert run.summary["score"] is read_metrics(run.path)[-1]["score"] is None
    assert 1000 <= run.summary["steps"] < 1000 + 3 * 64


def test_the_target_needs_twenty_episodes():
    settings = {"envs_per_worker": 1, "rollout_steps": 3}
    run = covey.train(Counter, target_score=-100, settings=settings, quiet=True)
    assert (run.summary["stop_reason"], run.summary["episodes"]) == ("target", 20)


def test_scores_stay_raw_when_learning_clips_rewards():
    run = covey.train(Counter, steps=100, settings={"clip_rewards": True}, quiet=True)
    assert run.summary["score"] == 1 + 2 + 3


def test_the_first_limit_reached_stops_the_run():
    assert covey.train(Counter, time=0.2, steps=1e9, quiet=True).summary["stop_reason"] == "time"
    assert covey.train(Counter, time="1h", steps=10, quiet=True).summary["stop_reason"] == "steps"


def test_snapshots_fire_when_a_period_is_crossed():
    settings = {"snapshot_every": 100, "rollout_steps": 70}
    run = covey.train(Counter, steps=350, envs_per_worker=1, settings=settings, quiet=True)
    steps = sorted(Model.load(file, None).step for file in (run.path / "snapshots").iterdir())
    assert steps == [140, 210, 350]
