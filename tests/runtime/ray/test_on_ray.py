"""Real Ray on loopback. The `isolation` fixture fails any test that aims anywhere else."""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import safetensors.torch
import torch
from support.commands import COVEY, read_episodes, read_metrics, read_summary, wait_until
from support.marks import thorough

import covey

pytestmark = pytest.mark.slow

RUN = Path("run")


@contextmanager
def running(isolation, *arguments, variables=None):
    with Path("said").open("w") as said:
        process = subprocess.Popen(isolation.wrap(*COVEY, *arguments), stderr=said, env=variables)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        print(said_so_far())


def finished(isolation, *arguments, variables=None):
    with running(isolation, *arguments, variables=variables) as process:
        return process.wait(180)


def said_so_far():
    return Path("said").read_text()


def wait_for_both_workers(process):
    def have_played():
        assert process.poll() is None
        with suppress(FileNotFoundError):
            return {row["worker"] for row in read_episodes(RUN)} >= {"0", "1"}

    wait_until(have_played, 150)


def test_the_trace_shows_each_address_aimed_at(isolation):
    if not isolation.is_traced:
        pytest.skip("strace cannot run here")
    aim = "import socket; socket.socket(type=socket.SOCK_DGRAM).connect(('127.0.0.9', 53))"
    subprocess.run(isolation.wrap("sh", "-c", f'{sys.executable} -c "{aim}"; true'), check=True)
    wait_until(lambda: isolation.addresses() == {"127.0.0.9"}, 10)


@pytest.mark.parametrize(
    ("method", "spare_cores", "outcome"),
    [
        ("a3c", [], "Training goes on without it"),
        thorough("ppo", [1], "The run goes back to step"),
        thorough("impala", [1], "It restarts"),
    ],
)
def test_a_users_file_is_learned_on_two_nodes_though_one_is_killed(
    method, spare_cores, outcome, quiz, isolation, start_nodes, tmp_path
):
    nodes, hurry = start_nodes(1, 1), tmp_path / "hurry"
    flags = [*quiz, "--method", method, "--workers", 2, "--cluster", nodes.address]
    flags += ["--target-score", 9, "--env-arg", f"hurry={hurry}", "--set", "log_info=is_copy"]
    with running(isolation, "train", *flags, variables=nodes.variables) as process:
        wait_for_both_workers(process)
        for cores in spare_cores:
            nodes.order(f"add {cores}")
        nodes.order("kill 0")
        wait_until(lambda: outcome in said_so_far())
        hurry.touch()
        assert process.wait(120) == 0
    summary = read_summary(RUN)
    assert (summary["stop_reason"], summary["restarts"] > 0) == ("target", True)
    assert all(row["is_copy"] == "1" for row in read_episodes(RUN))
    assert covey.evaluate(covey.load(RUN), 5).mean == 10


def test_a_run_moves_to_a_private_cluster_and_back_with_the_same_bits(quiz, isolation, tmp_path):
    options = {"method": "ppo", "workers": 2, "envs_per_worker": 2, "seed": 1, "quiet": True}
    options |= {"settings": {"rollout_steps": 16, "ship": "answers.json"}}
    options["settings"] |= {"follow_budget": [], "replay_timeout": 60}
    covey.train(quiz[0], steps=640, out="unbroken", **options)
    covey.train(quiz[0], steps=192, out=RUN, **options)
    with running(isolation, "resume", RUN, "--steps", 448, "--cluster", "local") as process:
        started = set()
        while process.poll() is None:
            with suppress(psutil.Error):
                started |= set(psutil.Process(process.pid).children(recursive=True))
            time.sleep(0.2)
    assert process.returncode == 0
    assert read_metrics(RUN)[-1]["step"] == 448
    assert len(started) > 5
    wait_until(lambda: not any(map(is_alive, started)), 10)
    assert not isolation.is_traced or isolation.addresses()

    covey.resume(RUN, steps=640, cluster="none", quiet=True)
    moved, unbroken = (
        safetensors.torch.load_file(f"{run}/agent.safetensors") for run in (RUN, "unbroken")
    )
    torch.testing.assert_close(moved, unbroken, rtol=0, atol=0)


def is_alive(process):
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.thorough
def test_what_a_cluster_cannot_do_is_said_and_its_workers_end_with_the_driver(
    quiz, isolation, start_nodes
):
    nodes = start_nodes(1, 1)
    flags = ["train", *quiz, "--cluster", nodes.address, "--workers", 2]

    def refusal(*more, **variables):
        assert finished(isolation, *flags, *more, variables=nodes.variables | variables) == 2
        assert not RUN.exists()
        return said_so_far()

    assert "Each of 3 workers needs a core, but the cluster has 2" in refusal("--workers", 3)
    # The one line that a package which this machine alone has would amount to.
    Path("sim/picky.py").write_text(
        "from quiz import Quiz\nif 'working_dir' in __file__:\n    import not_on_the_nodes\n"
    )
    flags[1] = "sim/picky.py:Quiz"
    assert "No module named 'not_on_the_nodes'" in refusal()
    flags[1] = quiz[0]

    Path("token").write_text("not the cluster's")
    assert "could not be joined" in refusal(RAY_AUTH_TOKEN_PATH=str(Path("token").absolute()))

    with running(isolation, *flags, "--steps", "1e9", variables=nodes.variables) as process:
        wait_for_both_workers(process)
        workers = [
            process
            for process in nodes.processes()
            if "covey.runtime.process.child" in process.cmdline()
        ]
        assert len(workers) == 2
        process.kill()
        wait_until(lambda: not any(map(is_alive, workers)), 15)

    resume = ["resume", RUN]  # which remembers the cluster
    with running(isolation, *resume, variables=nodes.variables) as process:
        wait_until(lambda: "step " in said_so_far().partition("Run folder")[2])
        nodes.order("kill 0")
        assert process.wait(90) == 1
    assert "no room for Worker" in said_so_far()
    assert "covey resume run" in said_so_far()


def test_an_address_where_nothing_listens_is_refused(quiz, isolation):
    assert finished(isolation, "train", *quiz, "--cluster", "127.0.0.1:1") == 2
    assert "No Ray cluster answers at 127.0.0.1:1" in said_so_far()


def test_another_version_of_ray_is_named(quiz, isolation, start_nodes):
    nodes = start_nodes(ray_version="2.0.0")
    flags = ["train", *quiz, "--cluster", nodes.address]
    assert finished(isolation, *flags, variables=nodes.variables) == 2
    assert "Version mismatch" in said_so_far()
    assert "2.0.0" in said_so_far()
