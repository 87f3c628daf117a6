import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from support.commands import covey_command, read_metrics, read_summary
from support.envs import Counter

import covey


def test_importing_covey_is_light_and_every_export_resolves():
    code = "import covey.cli, sys; assert not {'torch', 'gymnasium', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert all(getattr(covey, name) for name in covey.__all__)


@pytest.mark.slow
def test_training_and_loading_never_wait_for_pytorchs_compiler_to_be_imported():
    code = """if True:
        import sys, covey, tasks
        kinds = {"sees": "nested", "does": "nested"}
        for method in ("ppo", "a3c-lstm", "a3c-sequence"):
            covey.load(covey.train(tasks.ReadOff, env_args=kinds, method=method, steps=1).path)
        assert not {"torch._dynamo", "sympy"} & set(sys.modules)
    """
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment)


def test_the_callers_handlers_threads_and_generator_are_left_as_found():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    generator = torch.get_rng_state()
    seen = []
    torch.set_num_threads(2)
    try:
        covey.train(Counter, steps=10, callback=lambda _: seen.append(torch.get_num_threads()))
        assert (seen, torch.get_num_threads()) == ([1], 2)
    finally:
        torch.set_num_threads(1)
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers
    assert torch.equal(torch.get_rng_state(), generator)


def test_it_trains_outside_the_main_thread():
    with ThreadPoolExecutor() as pool:
        assert pool.submit(covey.train, Counter, steps=10).result().summary["steps"] >= 10


def test_a_callback_gets_the_rows_and_can_stop_the_run():
    rows = []

    def stop_at_once(row):
        rows.append(row)
        raise covey.Stop

    run = covey.train(Counter, time="1h", callback=stop_at_once, quiet=True)
    assert rows == read_metrics(run.path)
    assert run.summary["stop_reason"] == "interrupted"


@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_reaches_the_caller_after_the_agent_is_saved(presses, tmp_path, request):
    # A test run started in the background inherits an ignored Ctrl-C.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def press(row):
        for _ in range(presses):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        covey.train(Counter, time="1h", callback=press, out="run", quiet=True)
    assert read_summary(tmp_path / "run")["stop_reason"] == "interrupted"
    assert covey.load("run").act([0.0]) in (0, 1)


def test_env_args_that_cannot_be_saved_are_refused():
    with pytest.raises(covey.InputError, match="use a factory"):
        covey.train(Counter, env_args={"length": object()})


def test_a_factory_that_cannot_reach_a_worker_is_refused(tmp_path):
    lock = threading.Lock()
    with pytest.raises(covey.InputError, match="Create such objects inside the factory"):
        covey.train(lambda: lock and Counter(), workers=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.thorough
def test_the_run_says_once_that_it_is_compiling(monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    command = "train", "Pendulum-v1", "--method", "sac", "--steps", 1, "--set", "optimizer=adam"
    first, second = (covey_command(*command).stderr for _ in range(2))
    assert (first.count("Compiling kernels"), second.count("Compiling")) == (1, 0)
