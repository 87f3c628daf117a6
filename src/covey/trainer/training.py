"""`covey.train`: from a request to a finished run."""

import os
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from covey.config.catalogue import COMMON_GROUPS
from covey.config.resolve import resolve_request
from covey.envs.source import EnvLike
from covey.methods.base import Method, MethodSettings
from covey.runtime.ray.joining import joined
from covey.storage.checkpoints import Checkpoint
from covey.storage.folder import RunFolder, claim_new_folder
from covey.trainer.control import Callback
from covey.trainer.runner import Run, prepare_method, run_training
from covey.utils.settings import declared

PathLike = str | os.PathLike[str]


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
    cluster: str | None = None,
    encoder: str | Callable[..., Any] | None = None,
    bonus: Any = None,
    gamma: float | None = None,
    lr: float | None = None,
    demos: PathLike | None = None,
    track: str | Sequence[str] | None = None,
    env_args: Mapping[str, Any] | None = None,
    eval_env_args: Mapping[str, Any] | None = None,
    settings: Mapping[str, Any] | None = None,
    callback: Callback | None = None,
    quiet: bool = False,
) -> Run:
    """Train an agent. The keywords mirror the flags of `covey train`.

    Args:
        env: A Gymnasium id, `file.py:Name`, `package.module:Name`, a class, a factory or an
            instance. It may be a vector environment, or a PettingZoo one.
        method: A name from `covey list methods`, or your own subclass of `covey.Method`.
        encoder: Your own. Like a method, it is `file.py:Name` or the object.
        bonus: Your own exploration bonus, likewise, or the name of a built-in one.
        init_from: A run folder or model file, whose agent this run starts from.
        cluster: "local", or the HOST:PORT of a Ray cluster for the workers.
        out: The run folder. By default, a new one under `runs/`.
        config: A TOML file of settings, such as a run's `config.toml`. Keywords override it.
        demos: An .npz file or a Minari id, of demonstrations to learn from.
        track: "mlflow", "wandb" or both, which then get the settings, metrics and agent.
        env_args: Arguments for the environment's constructor.
        eval_env_args: Laid over those for evaluations, which they turn on.
        settings: Any of the settings that `covey list settings` shows.
        callback: Gets each row of metrics, and a `covey.Control` if it takes two arguments. It
            may end the run by raising `covey.Stop`.
        quiet: Show no progress on standard error.

    Raises:
        InputError: The request cannot work. Nothing has been started or written.
        RunFailed: Failures kept coming, or the disk is full. The run can be resumed.
        KeyboardInterrupt: After Ctrl-C, once the run is saved.
    """
    given = given_settings(locals(), settings)
    return launch(env, env_args or {}, given, config, out, callback=callback, quiet=quiet)


def given_settings(
    keywords: Mapping[str, Any], settings: Mapping[str, Any] | None
) -> dict[str, Any]:
    """The keywords that name a setting, laid over `settings`."""
    names = {setting.name for setting in declared(*COMMON_GROUPS, MethodSettings)}
    named = {name: value for name, value in keywords.items() if name in names and value is not None}
    given = {**(settings or {}), **named}
    return given | {
        n: os.fspath(path) for n, path in given.items() if isinstance(path, os.PathLike)
    }


def launch(
    env: EnvLike | None,
    env_args: Mapping[str, Any],
    given: Mapping[str, Any],
    config_path: PathLike | None,
    out: PathLike | None,
    *,
    callback: Callback | None = None,
    quiet: bool = False,
    started: float | None = None,
    inherited: Collection[str] = (),
) -> Run:
    """`train`, for callers that hold settings by name and may have started the clock earlier."""
    started = time.monotonic() if started is None else started
    config = resolve_request(env, env_args, given, config_path, inherited)
    beginning = Checkpoint(config.to_text())
    method = prepare_method(config, callback)
    with joined(config.cluster, config.job()) as remote, ExitStack() as stack:
        # All input has passed by now, so a refusal leaves no folder behind.
        if out is None:
            folder = claim_new_folder(config.task.source.name, config.method.name, stack)
        else:
            folder = stack.enter_context(RunFolder(Path(out)).claimed())
        return run_training(config, folder, method, beginning, started, callback, quiet, [], remote)
