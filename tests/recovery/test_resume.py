import json
import os
import subprocess
import sys

import numpy as np
import pytest
import tasks
from faults.live_run import checkpoints, require_orderly_logs
from faults.stops import stop_at_steps
from support.commands import ENVS, EXAMPLES, read_episodes, read_metrics
from support.envs import Counter
from support.marks import thorough
from support.methods import methods_that_take, small_settings
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import covey
from covey import InputError
from covey.storage import checkpoints as checkpoint_files

SMALL = {"envs_per_worker": 2, "rollout_steps": 8}
LADDER = f"{tasks.__file__}:Ladder"


def start(env="CartPole-v1", steps=160, settings=(), **options):
    options = {"method": "a2c", "seed": 1, "out": "run", "quiet": True} | options
    return covey.train(env, steps=steps, settings=SMALL | dict(settings), **options)


CURIOUS = {"bonus": f"{EXAMPLES / 'curiosity.py'}:Curiosity"}
RECURRENT, DISCRETE = methods_that_take("recurrent", "vectors"), methods_that_take("discrete")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "env", "settings"),
    [
        *((method, "CartPole-v1", {"recurrent": True}) for method in RECURRENT),
        *((method, LADDER, {}) for method in DISCRETE if method not in RECURRENT),
        *(
            (thorough if method in DISCRETE else pytest.param)(method, "Pendulum-v1", CURIOUS)
            for method in methods_that_take("continuous", "vectors")
        ),
    ],
)
def test_every_method_resumes_to_the_same_bits(method, env, settings):
    settings = small_settings(method) | settings
    options = {"method": method, "sync": "local", "settings": settings}
    assert stop_at_steps(env, [48, 300], 480, **options)[0] == 48


@pytest.mark.slow
@pytest.mark.parametrize(
    "game", ["PongDeterministic-v4", thorough("Breakout-v4"), thorough("SeaquestNoFrameskip-v4")]
)
def test_an_atari_game_goes_on_from_its_saved_state(game):
    options = {"method": "a2c", "workers": 1, "settings": SMALL}
    assert stop_at_steps(game, [160, 400], 800, **options) == [160, 400]


def test_epsilon_and_the_rate_go_on_from_where_they_were():
    settings = {"epsilon_greedy": True, "epsilon_steps": 1000, "schedule_steps": 1000, "lr": 1e-3}
    run = start(steps=496, settings=settings)
    covey.resume(run.path, steps=512, quiet=True)
    last = read_metrics(run.path)[-1]
    assert (last["epsilon"], last["lr"]) == pytest.approx((1 - 0.9 * 0.512, 1e-3 * 0.488))


def test_three_interruptions_leave_the_total_at_the_budget():
    def stop(row):
        raise covey.Stop

    runs = [start(steps=640, callback=stop)]
    runs += [covey.resume("run", callback=limit, quiet=True) for limit in (stop, stop, None)]
    ends = [(run.summary["steps"], run.summary["stop_reason"]) for run in runs]
    assert ends == [(16, "interrupted"), (32, "interrupted"), (48, "interrupted"), (640, "steps")]
    require_orderly_logs(runs[0].path)


def test_a_finished_run_stays_as_it_is_until_it_gets_a_new_limit():
    first = start(f"{ENVS}:Counter", steps=None, target_score=6)
    again = covey.resume("run", quiet=True)
    assert again.summary | {"seconds": 0} == first.summary | {"seconds": 0}
    longer = covey.resume("run", steps=320, quiet=True)
    assert (longer.summary["steps"], longer.summary["stop_reason"]) == (320, "steps")
    timed = covey.resume("run", time=0.5, quiet=True).summary
    assert timed["stop_reason"] == "time"
    assert timed["seconds"] > longer.summary["seconds"] + 0.4
    with pytest.raises(InputError, match=r"new total.*give --steps"):
        covey.resume("run", steps=100)


@pytest.mark.slow
def test_the_number_of_workers_may_change(capfd):
    start(f"{ENVS}:Cue", steps=4000, method="a3c")
    run = covey.resume("run", workers=2, steps=4100, quiet=True)
    assert "episodes start afresh" in capfd.readouterr().err
    assert run.summary["workers"] == 2
    assert run.summary["score"] > 0.9  # the workers began from what had been learned
    assert covey.resume("run", workers=1, steps=4400, quiet=True).summary["steps"] >= 4400
    require_orderly_logs(run.path)


class Robot(Counter):
    def reset(self, *, seed=None, options=None):
        self.count[0] = int.from_bytes(os.urandom(2)) / 64 + 4
        return self.count, {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "settings", "reason"),
    [
        (Robot, {}, "did not lead to the same observation"),
        ("ALE/Pong-v5", {"workers": 1}, "sticky actions"),
        ("CartPole-v1", {"replay_timeout": 1e-9}, "took too long"),
    ],
)
def test_episodes_that_cannot_be_restored_start_afresh_and_it_says_so(env, settings, reason, capfd):
    start(env, steps=16, settings=settings)
    assert covey.resume("run", steps=32, env=env, quiet=True).summary["steps"] == 32
    assert reason in capfd.readouterr().err


def test_logs_are_trimmed_to_the_checkpoint_and_torn_lines_go():
    run = start(f"{ENVS}:Counter")
    covey.resume("run", steps=320, quiet=True)
    (max(run.path.glob("checkpoints/*")) / "manifest.json").unlink()  # as if never committed
    for log in ("metrics.jsonl", "episodes.csv"):
        with (run.path / log).open("a") as file:
            file.write('{"step": 99')
    covey.resume("run", steps=240, quiet=True)
    require_orderly_logs(run.path)
    assert len(read_episodes(run.path)) == 240 // 3
    events = EventAccumulator(str(run.path / "tensorboard")).Reload().Scalars("entropy")
    assert [event.step for event in events] == [row["step"] for row in read_metrics(run.path)]


def test_three_checkpoints_are_kept_and_none_holds_a_pickle():
    run = start(settings={"checkpoint_every": 1e-9})
    assert [step for _, step in checkpoints(run.path)] == [128, 144, 160]
    for folder in (run.path / "checkpoints").iterdir():
        assert {path.name for path in folder.iterdir()} == {"manifest.json", "state.safetensors"}
        assert json.loads((folder / "manifest.json").read_text())["format_version"] == 2


def test_a_newer_checkpoint_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoint_files, "FORMAT_VERSION", 99)
        start()
    with pytest.raises(InputError, match=r"format_version 99.*Upgrade covey"):
        covey.resume("run")


def test_with_every_checkpoint_damaged_the_agent_is_offered():
    for file in start().path.glob("checkpoints/*/state.safetensors"):
        file.write_bytes(b"")
    with pytest.raises(InputError, match=r"no checkpoint to resume.*damaged.*--init-from run"):
        covey.resume("run")


def test_settings_change_only_when_asked_and_only_if_the_network_stays():
    config = start(lr=0.001, settings={"follow_budget": []}).path / "config.toml"
    for name, value in [("hidden_sizes", [5]), ("activation", "elu"), ("normalize_features", True)]:
        with pytest.raises(InputError, match=f"does not fit the new {name}"):
            covey.resume("run", steps=200, settings={name: value})
    config.write_text(config.read_text().replace("\nlr = 0.001", "\nlr = 0.003"))
    with pytest.raises(InputError, match=r"lr = 0.003.*--set lr=VALUE.*delete config.toml"):
        covey.resume("run", steps=200)
    covey.resume("run", steps=200, settings={"lr": 0.003}, quiet=True)
    config.unlink()
    run = covey.resume("run", steps=240, quiet=True)
    assert read_metrics(run.path)[-1]["lr"] == pytest.approx(0.003, rel=0.01)


def test_an_environment_given_as_a_lambda_is_asked_for_again():
    start(lambda: Counter(5))
    with pytest.raises(InputError, match="env="):
        covey.resume("run", steps=200)
    assert covey.resume("run", steps=200, env=lambda: Counter(5), quiet=True).summary["score"] == 15
    with pytest.raises(InputError, match="does not fit the environment"):
        covey.resume("run", steps=300, env="CartPole-v1")


@pytest.mark.parametrize(("path", "cure"), [("nowhere", "Give the folder"), (".", "such as run")])
def test_a_path_that_is_no_run_is_refused(path, cure):
    start(steps=1)
    with pytest.raises(InputError, match=cure):
        covey.resume(path)


@pytest.mark.slow
def test_a_second_writer_is_refused_while_the_first_lives():
    refusals = []

    def intrude(row):
        command = [sys.executable, "-m", "covey", "resume", "run"]
        refusals.append(subprocess.run(command, capture_output=True, text=True))

    start(steps=16, callback=intrude)
    [refusal] = refusals
    assert refusal.returncode == 2
    assert "in use by another covey process" in refusal.stderr
    assert covey.resume("run", steps=32, quiet=True).summary["steps"] == 32


@pytest.mark.slow
def test_evaluations_go_on_in_order():
    run = start(settings={"eval_every": 80, "eval_episodes": 1})
    covey.resume("run", steps=320, quiet=True)
    steps = np.loadtxt(run.path / "evaluations.csv", delimiter=",", skiprows=1)[:, 0]
    assert steps.tolist() == [80, 160, 240, 320]
