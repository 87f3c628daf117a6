import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.commands import read_metrics

import covey

pytestmark = pytest.mark.slow


def cartpole(api_key, size):
    import gymnasium

    return gymnasium.make("CartPole-v1")


def test_both_get_the_settings_the_metrics_and_the_agent_of_a_run_and_its_resume(monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "poles")
    args = {"api_key": "hunter2", "size": 3}
    run = covey.train(cartpole, env_args=args, steps=3000, track=["mlflow", "wandb"], quiet=True)
    rows = [(row["step"], row["score"]) for row in read_metrics(run.path)]

    [folder] = Path("wandb").glob("offline-run-*")
    [log] = (file.read_bytes() for file in folder.glob("*.wandb"))
    for part in ("gae_lambda", "env_args.size", json.dumps(rows[-1][1]), "agent.safetensors"):
        assert part.encode() in log
    assert b"hunter2" not in log

    covey.resume(run.path, env=cartpole, steps=4000, track="mlflow", quiet=True)
    with closing(sqlite3.connect("mlflow.db")) as store:
        ask = lambda query: store.execute(query).fetchall()  # noqa: E731
        assert ask("select e.name, status from runs join experiments e using (experiment_id)") == [
            ("poles", "FINISHED")
        ]
        scores = ask("select step, value from metrics where key = 'score' order by step")
        settings, tags = (dict(ask(f"select key, value from {t}")) for t in ("params", "tags"))
    assert scores == [(row["step"], row["score"]) for row in read_metrics(run.path)]
    assert (settings["steps"], tags["steps"], settings["env_args.size"]) == ("3000", "4000", "3")
    assert "hunter2" not in str(settings)
    [sent] = Path("mlruns").rglob("agent.safetensors")
    assert sent.read_bytes() == (run.path / "agent.safetensors").read_bytes()
    assert not (run.path / "incidents.log").exists()


def test_a_tracker_that_fails_does_not_stop_the_run(monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nowhere://at.all")
    run = covey.train("CartPole-v1", steps=2000, track="mlflow", quiet=True)
    assert (run.summary["steps"], run.summary["restarts"]) == (2000, 0)
    assert "The tracker mlflow failed" in capsys.readouterr().err


def test_an_unknown_tracker_is_refused():
    with pytest.raises(covey.InputError, match="Did you mean 'wandb'"):
        covey.train("CartPole-v1", track="wanb")
