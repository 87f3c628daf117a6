import json
import os
import subprocess
import sys
import tomllib

import pytest
from support.commands import COVEY, ENVS, covey_command
from support.marks import posix_only, thorough

import covey

pytestmark = pytest.mark.slow


def test_train_then_eval_a_users_file_from_another_folder(tmp_path):
    (tmp_path / "sim.py").write_text(ENVS.read_text())
    flags = [
        "--steps",
        "1k",
        "--lr",
        "1e-3",
        "--set",
        "hidden_sizes=[8]",
        "--set",
        "activation=elu",
    ]
    trained = covey_command("train", "sim.py:Awkward", *flags, "--out", "[bold]my run")
    assert trained.returncode == 0, trained.stderr
    assert "Run folder: [bold]my run" in trained.stderr
    assert "\x1b" not in trained.stderr
    config = tomllib.loads((tmp_path / "[bold]my run" / "config.toml").read_text())
    assert [config[key] for key in ("steps", "lr", "hidden_sizes", "activation")] == [
        1000,
        0.001,
        [8],
        "elu",
    ]

    run = tmp_path / "[bold]my run"
    played = covey_command("eval", run, "--episodes", "2", "--sample", "--json", cwd=ENVS.parent)
    assert json.loads(played.stdout) == {
        "episodes": 2,
        "mean": 6,
        "std": 0,
        "scores": [6, 6],
        "lengths": [3, 3],
        "deterministic": False,
    }


@pytest.mark.parametrize("workers", [1, 2])
def test_an_environment_held_by_a_cycle_is_finalised(workers):
    flags = ["--steps", 1, "--workers", workers, "--envs-per-worker", 1]
    said = covey_command("train", f"{ENVS}:Tangled", *flags).stderr
    assert "A played environment is finalised" in said


def test_eval_gives_what_the_python_api_gives(cartpole_run):
    played = covey_command("eval", cartpole_run.path, "--best", "--seed", "3", "--json")
    result = covey.evaluate(covey.load(cartpole_run.path, best=True), seed=3)
    assert json.loads(played.stdout)["scores"] == result.scores
    assert json.loads(played.stdout)["deterministic"]


def test_eval_reports_the_cap_on_a_game_that_would_not_end(pong_run):
    played = covey_command("eval", pong_run.path, "--episodes", "1")
    assert "1 of 1 episodes ran until a cap on their length (100 steps)" in played.stderr
    assert "with sampled actions" in played.stdout


@pytest.mark.parametrize(
    ("what", "shown"),
    [("methods", "a3c"), ("presets", "optimizer=rmsprop"), ("settings", "clip_range=0.2")],
)
def test_list(what, shown):
    assert shown in covey_command("list", what).stdout


def assert_refused(done, *phrases):
    assert (done.returncode, done.stdout) == (2, "")
    [message] = done.stderr.splitlines()
    assert all(phrase in message for phrase in phrases), message


@pytest.mark.parametrize(
    ("command", "phrases"),
    [
        ("train Pongg-v4", ["Unknown environment", "'Pong-v4'"]),
        ("train CartPole-v1 --method a4c", ["Unknown method", "a3c"]),
        ("train CartPole-v1 --set learning=1", ["Unknown setting", "covey list settings"]),
        ("train CartPole-v1 --workers 0", ["workers", "at least 1"]),
        ("train CartPole-v1 --set lr", ["KEY=VALUE"]),
        ("train CartPole-v1 --stepz 5", ["--stepz", "--steps"]),
        ("train ALE/Pong-v5 --env-arg mode=99", ["could not be built", "--env-arg"]),
        thorough("train ALE/Pong-v5 --env-arg game=nope", ["could not be built", "--env-arg"]),
        ("train CartPole-v1 --episodes 100", ["Use --steps"]),
        ("train", ["Name an environment"]),
        ("eval nowhere", ["no agent at nowhere", "run folder"]),
        ("list games", ["games", "covey list --help"]),
    ],
)
def test_bad_input_exits_2_with_one_line_and_writes_nothing(command, phrases, tmp_path):
    assert_refused(covey_command(*command.split()), *phrases)
    assert not list(tmp_path.iterdir())


def test_a_damaged_model_exits_2(cartpole_run, tmp_path):
    (tmp_path / "cut").write_bytes((cartpole_run.path / "agent.safetensors").read_bytes()[:-9])
    assert_refused(covey_command("eval", "cut"), "damaged", "Copy it again")


@pytest.mark.parametrize(
    ("module", "env", "extra"),
    [
        ("ale_py", "PongDeterministic-v4", "atari"),
        thorough("ale_py", "Pong-v4", "atari"),
        ("Box2D", "LunarLander-v3", "box2d"),
        thorough("mujoco", "Hopper-v5", "mujoco"),
    ],
)
def test_a_missing_extra_says_what_to_install(module, env, extra):
    # None in sys.modules is how Python marks a module as absent.
    code = f"import sys; sys.modules[{module!r}] = None; from covey.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "train", env], capture_output=True, text=True
    )
    assert_refused(done, f'pip install ".[{extra}]"')


@posix_only
def test_a_terminal_gets_a_live_line():
    import pty

    ours, theirs = pty.openpty()
    command = [*COVEY, "train", "CartPole-v1", "--time", "1h"]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100", "TTY_INTERACTIVE": "1"}
    with subprocess.Popen(command, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        try:
            while b" left" not in shown:
                shown += os.read(ours, 4096)
        finally:
            process.kill()
            os.close(ours)
    assert b"\x1b[2K" in shown  # it erases its line to redraw it
    assert b"score" in shown
    assert b"steps/s" in shown
