"""The shortest runs that use the kernels, for an emulator or a fresh install."""

import subprocess
import sys

import covey


def test_cartpole_is_learned(tmp_path):
    run = covey.train("CartPole-v1", steps=20_000, seed=1, out=tmp_path, quiet=True)
    assert covey.evaluate(run.agent, 3).mean > 100


def test_pong_trains_on_two_workers(tmp_path):
    words = ["train", "PongDeterministic-v4", "--workers", "2", "--steps", "1000"]
    words += ["--set", "worker_timeout=1800", "--out", tmp_path]
    subprocess.run([sys.executable, "-m", "covey", *words], check=True)
    assert covey.load(tmp_path).action_space.n == 6
