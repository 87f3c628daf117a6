"""`covey.train`: from a request to a finished run."""

import os
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from covey.agent import Agent, load
from covey.display import Display
from covey.envs.source import EnvLike
from covey.errors import InputError, RunFailed
from covey.evaluator import BackgroundEvaluator
from covey.methods.method import Method
from covey.runs.config_file import ConfigFile
from covey.runs.files import write_atomically
from covey.runs.folder import RunFolder, claim_new_folder
from covey.runs.logs import Row
from covey.runs.recorder import Recorder
from covey.runs.resolve import resolve
from covey.runtime.modes import MODES
from covey.runtime.process_state import DeferredSignals, one_compute_thread
from covey.runtime.sync import AsynchronousSync

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    """A finished run."""

    path: Path
    """The run folder."""
    summary: dict[str, Any]
    """What its summary.json holds."""
    agent: Agent
    """The agent as training left it."""


def train(
    env: EnvLike | None = None,
    *,
    method: str | type[Method] | None = None,
    workers: int | None = None,
    envs_per_worker: int | None = None,
    steps: int | float | str | None = None,
    time: float | str | None = None,
    target_score: float | None = None,
    seed: int | None = None,
    out: PathLike | None = None,
    config: PathLike | None = None,
    preset: str | None = None,
    init_from: PathLike | None = None,
    sync: str | None = None,
    device: str | None = None,
    encoder: str | Callable[..., Any] | None = None,
    bonus: Any = None,
    gamma: float | None = None,
    lr: float | None = None,
    env_args: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    callback: Callable[[Row], object] | None = None,
    quiet: bool = False,
) -> Run:
    """Train an agent. The keywords mirror the flags of `covey train`.

    Args:
        env: A Gymnasium id, `file.py:Name`, `package.module:Name`, a class or a factory.
        method: A name from `covey list methods`, or your own subclass of `covey.Method`.
        encoder, bonus: Your own parts. Like a method, each is `file.py:Name` or the object.
        init_from: A run folder or model file, whose agent this run starts from.
        out: The run folder. By default, a new one under `runs/`.
        config: A TOML file of settings, such as a run's `config.toml`. Keywords override it.
        env_args: Arguments for the environment's constructor.
        settings: Any of the settings that `covey list settings` shows.
        callback: Gets each row of metrics, and may end the run by raising `covey.Stop`.
        quiet: Show no progress on standard error.

    Raises:
        InputError: The request cannot work. Nothing has been started or written.
        RunFailed: A worker failed. The folder holds the agent so far.
        KeyboardInterrupt: After Ctrl-C, once the agent is saved.
    """
    keywords = {
        "method": method,
        "workers": workers,
        "envs_per_worker": envs_per_worker,
        "steps": steps,
        "time": time,
        "target_score": target_score,
        "seed": seed,
        "preset": preset,
        "init_from": None if init_from is None else os.fspath(init_from),
        "sync": sync,
        "device": device,
        "encoder": encoder,
        "bonus": bonus,
        "gamma": gamma,
        "lr": lr,
    }
    given = {**(settings or {}), **{k: v for k, v in keywords.items() if v is not None}}
    return launch(env, env_args or {}, given, config, out, callback=callback, quiet=quiet)


def launch(
    env: EnvLike | None,
    env_args: Mapping[str, Any],
    given: Mapping[str, Any],
    config_path: PathLike | None,
    out: PathLike | None,
    *,
    callback: Callable[[Row], object] | None = None,
    quiet: bool = False,
    started: float | None = None,
) -> Run:
    """`train`, for callers that hold settings by name and may have started the clock earlier."""
    started = time.monotonic() if started is None else started
    file = ConfigFile() if config_path is None else ConfigFile.read(Path(config_path))
    overridden = [*given, *["env"] * (env is not None)]
    env = file.env if env is None else env
    if env is None:
        raise InputError("Name an environment to train on, as in: covey train CartPole-v1")
    with file.blamed(overridden):
        config = resolve(env, {**file.env_args, **env_args}, _overlay(file.settings, given))
    source = config.task.source
    config_text = ConfigFile(source.name, source.args, config.values()).to_text()

    with one_compute_thread():
        job = config.job()
        if config.sync != "local" or config.run.eval_every:
            job.require_portable()
        method = job.build_method(AsynchronousSync())
        # All input has passed by now, so a refusal leaves no folder behind.
        if out is None:
            folder = claim_new_folder(source.name, config.method.name)
        else:
            folder = RunFolder(Path(out))
            folder.claim()

        with ExitStack() as stack:
            signals = stack.enter_context(DeferredSignals())
            display = stack.enter_context(Display(config, method, folder, quiet))
            write_atomically(folder.config, config_text.encode())
            evaluator = None
            if config.run.eval_every:
                evaluator = stack.enter_context(closing(BackgroundEvaluator(config)))
            listeners = [display.update, *([callback] if callback else [])]
            recorder = Recorder(
                config,
                folder,
                method,
                listeners,
                lambda: signals.received is not None,
                started,
                evaluator,
            )
            try:
                MODES[config.sync](job, method, recorder)
            except Exception as error:
                recorder.finish(failed=True)
                if isinstance(error, RunFailed):
                    raise
                raise RunFailed(f"Training failed:\n{traceback.format_exc()}") from error
            except BaseException:  # a second signal
                recorder.finish()
                raise
            summary = recorder.finish()
            display.conclude(summary)

    blueprint = config.parts.blueprint
    agent = load(
        folder.path,
        env=None if isinstance(env, str) else env,
        env_args=source.args,
        encoder=blueprint.encoder and blueprint.encoder.target,
        method=config.method.method_class,
    )
    return Run(folder.path, summary, agent)


def _overlay(from_file: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A new worker count, device or sync mode frees those of the file's that cannot go with it."""
    freed = set()
    if "workers" in given and from_file.get("sync") == "local":
        freed = {"sync"}
    elif given.get("sync") == "local":
        freed = {"workers"}
    if given.get("device", "cpu") != "cpu":
        freed.add("sync")
    return {name: value for name, value in from_file.items() if name not in freed} | dict(given)
