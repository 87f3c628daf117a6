"""The user's files, a moved folder, a lost terminal and a hung environment."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from faults.live_run import checkpoints, require_orderly_logs
from support.commands import COVEY, ENVS, covey_command, in_process, read_summary, wait_until
from support.envs import Counter, Faulty
from support.marks import posix_only, thorough

import covey
from covey import InputError

MINE = ["evaluations.csv", "tensorboard/events.out.tfevents.1.laptop.7.0", "replay/a.safetensors"]


def write(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")


@pytest.mark.parametrize(
    "name", [*MINE, "incidents.log", "snapshots/agent-16.safetensors", ".lock"]
)
def test_out_refuses_a_folder_where_it_would_write_over_the_users_files(name):
    write(Path("mine", name))
    before = sorted(Path("mine").rglob("*"))
    with pytest.raises(InputError, match="is in the way"):
        covey.train(Counter, steps=16, out="mine")
    assert (sorted(Path("mine").rglob("*")), Path("mine", name).read_text()) == (before, "mine")


def test_files_that_the_user_adds_to_a_run_outlast_it():
    write(Path("run/notes.txt"))
    run = covey.train("CartPole-v1", method="dqn", steps=16, out="run", quiet=True)
    added = [*MINE, "notes.txt", "checkpoints/000001-step-0/notes.txt"]
    for name in added:
        write(run.path / name)
    covey.resume("run", steps=200, settings={"checkpoint_every": 1e-9}, quiet=True)
    with pytest.raises(InputError, match="is not covey's"):
        covey.resume("run", steps=300, settings={"eval_every": 10})
    assert {(run.path / name).read_text() for name in added} == {"mine"}


@posix_only
@pytest.mark.parametrize("fate", ["moved", "removed"])
def test_a_run_follows_its_folder_or_stops_and_never_writes_in_its_successor(fate):
    theirs = {}

    def files():
        return {path: path.read_bytes() for path in Path("x").rglob("*") if path.is_file()}

    def make_way(row):
        if not theirs:
            Path("x").rename("x-old") if fate == "moved" else shutil.rmtree("x")
            covey.train("Pendulum-v1", steps=16, out="x", quiet=True)
            theirs.update(files())

    options = {"method": "dqn", "steps": 400, "out": "x", "callback": make_way, "quiet": True}
    if fate == "moved":
        assert covey.train(Counter, **options).path.name == "x-old"
        require_orderly_logs(Path("x-old"))
    else:
        with pytest.raises(covey.RunFailed, match="was removed"):
            covey.train(Counter, **options)
    assert files() == theirs


def test_a_folder_that_was_claimed_but_never_begun_takes_the_same_command_again():
    Path("run/checkpoints/000001-step-0").mkdir(parents=True)
    with pytest.raises(InputError, match="Repeat the command"):
        covey.resume("run")
    assert covey.train(Counter, steps=16, out="run", quiet=True).summary["steps"] == 16


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("workers", [1, 2])
def test_a_run_outlives_its_output_and_saves_at_a_hang_up(workers):
    flags = ["train", f"{ENVS}:Awkward", "--time", "1h", "--workers", workers, "--out", "run"]
    process = subprocess.Popen(
        [*COVEY, *map(str, flags)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    )
    process.stdout.readline()
    process.stdout.close()
    try:
        wait_until(
            lambda: process.poll() or ((x := Path("run/metrics.jsonl")).exists() and x.read_text())
        )
        for _ in range(2):  # from the terminal, and from the shell
            process.send_signal(signal.SIGHUP)
            time.sleep(0.01)
        assert process.wait(60) == 128 + signal.SIGHUP
    finally:
        process.kill()
    summary = read_summary(Path("run"))
    assert (summary["stop_reason"], summary["restarts"]) == ("interrupted", 0)
    assert checkpoints(Path("run"))[-1][1] == summary["steps"] > 0


@pytest.mark.slow
@posix_only
def test_a_hung_environment_is_rebuilt_under_local_though_a_slow_callback_is_left_alone():
    naps = [1.6]
    run = covey.train(
        Faulty,
        env_args={"fault": "hang", "once": True},
        steps=400,
        settings={"envs_per_worker": 2, "rollout_steps": 8, "worker_timeout": 1},
        callback=lambda _: time.sleep(naps.pop() if naps else 0),
    )
    assert (run.summary["steps"], run.summary["restarts"]) == (400, 1)
    assert "time.sleep(3600)" in (run.path / "incidents.log").read_text()


@posix_only
def test_an_environment_that_hangs_at_its_first_reset_is_refused():
    class Asleep(Counter):
        def reset(self, **_):
            time.sleep(3600)

    with pytest.raises(InputError, match="silent for 1 s"):
        covey.train(Asleep, settings={"worker_timeout": 1})


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(
    ("survey", "words"), [(False, "covey resume run"), thorough(True, "had begun")]
)
def test_the_command_ends_an_environment_that_hangs_in_native_code(survey, words):
    Path("stuck.py").write_text(
        "from gymnasium.envs.classic_control import CartPoleEnv\n"
        "class Stuck(CartPoleEnv):\n    def step(self, action): sum(range(10**15))\n"
    )
    flags = ["--set", "worker_timeout=1", "--set", f"survey={survey}", "--out", "run"]
    done = covey_command("train", "stuck.py:Stuck", *flags)
    assert done.returncode == -signal.SIGKILL
    assert 'stuck.py", line 3' in done.stderr
    assert words in done.stderr


class Arm(Counter):
    metadata = {}  # noqa: RUF012

    def step(self, action):
        with Path("moves").open("a") as file:
            file.write(".")
        return super().step(action)


@pytest.mark.parametrize(("settings", "moves"), [({}, 4), ({"replay_timeout": 5}, 4 + 2)])
def test_resume_sends_no_action_again_unless_it_is_a_simulation_or_is_asked_to(settings, moves):
    run = covey.train(Arm, steps=5, envs_per_worker=1, settings=settings, quiet=True)
    Path("moves").unlink()
    covey.resume(run.path, env=Arm, steps=9, quiet=True)
    assert len(Path("moves").read_text()) == moves


@posix_only
def test_control_codes_in_names_and_logged_fields_are_shown_as_text(capfd):
    class Sly(Counter):
        def step(self, action):
            return *super().step(action)[:4], {"why": "\x1b]0;owned\x07\x9b2J"}

    out = "it's \x1b]0;owned\x07"
    covey.train(Sly, steps=6400, out=out, settings={"log_info": "why"}, callback=stop)
    in_process("report", out, "--csv", f"{out}/\x1b.csv")
    shown = "".join(capfd.readouterr()) + Path(out, "episodes.csv").read_text()
    assert not set(shown) & set("\x1b\x07\x9b")
    advised = shown.partition("covey resume ")[2].splitlines()[0]
    assert subprocess.check_output(["bash", "-c", f"printf %s {advised}"], text=True) == out


def stop(row):
    raise covey.Stop


@pytest.mark.slow
def test_list_prints_in_an_encoding_with_no_greek():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert b"intrinsic_weight" in subprocess.check_output(
        [*COVEY, "list", "settings"], env=environment
    )
