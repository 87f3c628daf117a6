import gc
import os
import random

import pytest
import torch
from hypothesis import settings

import covey
from covey.config.first_look import look_at
from covey.utils.seeding import seed_globals

settings.register_profile("quick", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"cartpole_run", "pong_run"} & set(item.fixturenames):
            item.add_marker("slow")
    gc.freeze()  # what was imported is not garbage, and scanning it takes a tenth of a second


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _keep_trackers_on_this_machine(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("MLFLOW_", "WANDB_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for kind in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{kind}_DIR", str(tmp_path / "wandb"))


@pytest.fixture(autouse=True)
def _seed_everything(monkeypatch):
    """A run that is given no seed draws one, and here that is repeatable too."""
    seed_globals(0)
    monkeypatch.setattr("secrets.randbelow", random.Random(0).randrange)


@pytest.fixture(autouse=True)
def _skip_the_survey(request, monkeypatch):
    """It takes time, and steps that a test may be counting."""

    def glance(*arguments, plays, **options):
        return look_at(*arguments, plays=False, **options)

    if not request.node.get_closest_marker("surveys"):
        monkeypatch.setattr("covey.config.resolve.look_at", glance)


@pytest.fixture(scope="session")
def cartpole_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("cartpole")
    return covey.train("CartPole-v1", method="a3c", steps=60_000, seed=1, out=out, quiet=True)


@pytest.fixture(scope="session")
def pong_run(tmp_path_factory):
    """Barely trained, on games cut short at 100 steps."""
    return covey.train(
        "PongDeterministic-v4",
        steps=1000,
        workers=2,
        sync="lockstep",  # racing workers would give each run of the tests another agent
        envs_per_worker=2,
        seed=1,
        env_args={"max_num_frames_per_episode": 400},
        out=tmp_path_factory.mktemp("pong"),
        quiet=True,
    )
