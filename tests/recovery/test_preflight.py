"""A run that this machine cannot hold is refused before it starts."""

import subprocess
import sys
from pathlib import Path

import pytest
from faults.disks import can_mount
from support.commands import COVEY, read_summary
from support.marks import posix_only

import covey
from covey.utils import system


@pytest.mark.parametrize(
    ("settings", "cure"),
    [
        ({"rollout_steps": 100_000, "envs_per_worker": 1000}, "lower --envs-per-worker"),
        ({"hidden_sizes": [16_000] * 100}, "use a smaller network"),
    ],
)
def test_too_little_memory_gives_the_sizes_and_the_cure(settings, cure):
    with pytest.raises(covey.InputError, match=rf"needs at least [\d,]+ MB.* MB is free.*{cure}"):
        covey.train("PongDeterministic-v4", settings=settings)
    assert not Path("runs").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="needs cgroups")
def test_a_containers_memory_limit_counts(tmp_path, monkeypatch):
    (tmp_path / "memory").mkdir()
    for limit in ("memory.max", "memory/memory.limit_in_bytes"):
        (tmp_path / limit).write_text(f"{512 << 20}\n")
    monkeypatch.setattr(system, "_CGROUPS", tmp_path)
    with pytest.raises(covey.InputError, match=r"8 processes.*use fewer --workers"):
        covey.train("CartPole-v1", workers=8)


def train_in_shell(shell, setup, *flags):
    command = [*shell, "-c", f'{setup} && exec "$@"', "sh", *COVEY, "train", "CartPole-v1"]
    command += ["--method", "impala", "--steps", "500", "--out", "run", *flags]
    return subprocess.run(command, capture_output=True, text=True, timeout=180)


@pytest.mark.slow
@posix_only
def test_too_few_open_files_gives_the_limit_that_would_do():
    refused = train_in_shell(["sh"], "ulimit -n 40", "--workers", "8")
    assert refused.returncode == 2
    assert "the limit is 40. Raise it with `ulimit -n" in refused.stderr
    assert not Path("run").exists()


@pytest.mark.slow
@pytest.mark.skipif(not can_mount(), reason="needs a mount namespace")
@pytest.mark.thorough
def test_a_run_needs_few_open_files_and_nothing_in_dev_shm():
    shell = ["unshare", "--map-root-user", "--mount", "sh"]
    setup = "ulimit -n 40 && mount -t tmpfs -o size=4k none /dev/shm"
    done = train_in_shell(shell, setup, "--workers", "2")
    assert done.returncode == 0, done.stderr
    assert read_summary(Path("run"))["restarts"] == 0
