"""What a user does first, through the layers that differ between operating systems."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnxruntime
import psutil
import pytest

import covey
from covey.storage.files import write_atomically

COVEY = [sys.executable, "-m", "covey"]
OWN_CONSOLE = {"creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0)}
PRESS_CTRL_C = """
import sys, win32api, win32console
win32console.FreeConsole()
win32console.AttachConsole(int(sys.argv[1]))
win32api.SetConsoleCtrlHandler(None, True)
win32api.GenerateConsoleCtrlEvent(0, 0)
"""

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(autouse=True)
def _work_in_a_folder_with_an_awkward_name(tmp_path, monkeypatch):
    (folder := tmp_path / "Zoë's runs").mkdir()
    monkeypatch.chdir(folder)


def command(*words, status=0):
    done = subprocess.run([*COVEY, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def interrupt(process):
    """On Windows, Ctrl-C goes to every process of a console."""
    if sys.platform == "win32":
        subprocess.run([sys.executable, "-c", PRESS_CTRL_C, str(process.pid)], **OWN_CONSOLE)
    else:
        process.send_signal(signal.SIGINT)


def summary():
    return json.loads(Path("run/summary.json").read_text())


@contextmanager
def training():
    """Once it is under way. Gives the process and its workers."""
    metrics = Path("run/metrics.jsonl")
    words = ["train", "CartPole-v1", "--workers", "2", "--time", "15m", "--out", "run"]
    with subprocess.Popen([*COVEY, *words], **OWN_CONSOLE) as process:
        try:
            while not (metrics.exists() and metrics.read_text().count("\n") > 3):
                assert process.poll() is None
                time.sleep(0.2)
            workers = psutil.Process(process.pid).children(recursive=True)
            assert len(workers) >= 2
            yield process, workers
        finally:
            process.kill()


def test_a_run_is_evaluated_interrupted_resumed_and_exported():
    with training() as (process, workers):
        assert "mean" in json.loads(command("eval", "run", "--episodes", 2, "--json"))
        assert "in use by another covey process" in command("resume", "run", status=2)
        interrupt(process)
        process.wait()
    assert not psutil.wait_procs(workers, timeout=10)[1]
    assert summary()["stop_reason"] == "interrupted"

    steps = summary()["steps"] + 32_000
    command("resume", "run", "--steps", steps)
    assert (summary()["steps"], summary()["workers"]) == (steps, 2)
    agent = covey.load("run")
    assert covey.evaluate(agent, 5).mean > 100

    command("export", "run", "--onnx", "agent.onnx")
    seen = np.random.default_rng(0).normal(size=(20, 4)).astype(np.float32)
    [actions] = onnxruntime.InferenceSession("agent.onnx").run(None, {"obs": seen})
    assert actions.tolist() == agent.act_batch(seen).tolist()


def test_workers_end_with_a_killed_run():
    with training() as (process, workers):
        for worker in workers:
            worker.suspend()  # as native code would hold it, so that it cannot end itself
        process.kill()
    assert not psutil.wait_procs(workers, timeout=20)[1]


def test_a_file_is_replaced_though_a_reader_has_it_open():
    path = Path("agent")
    path.write_bytes(b"old")
    threading.Timer(1, path.open("rb").close).start()
    write_atomically(path, b"new")
    assert path.read_bytes() == b"new"
