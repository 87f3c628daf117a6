"""`covey.resume`: from a run folder, or a folder of seeds, to finished runs."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from covey.config.layers import overlay
from covey.config.resolve import resolve
from covey.envs.source import EnvLike
from covey.errors import InputError
from covey.methods.base import Method
from covey.nets import NetworkSettings
from covey.runtime.ray.joining import joined
from covey.storage.checkpoints import latest_checkpoint
from covey.storage.config_file import ConfigFile
from covey.storage.folder import RunFolder
from covey.storage.seed_sets import read_sets
from covey.trainer.carry_over import FREE, carried_over, new_limits, trained_spaces
from covey.trainer.control import Callback
from covey.trainer.runner import Run, prepare_method, run_training
from covey.trainer.training import PathLike, given_settings, launch
from covey.utils.settings import build


def resume(
    path: PathLike,
    *,
    steps: int | float | str | None = None,
    time: float | str | None = None,
    target_score: float | None = None,
    workers: int | None = None,
    device: str | None = None,
    cluster: str | None = None,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
    eval_env_args: Mapping[str, Any] | None = None,
    demos: PathLike | None = None,
    track: str | Sequence[str] | None = None,
    encoder: str | Callable[..., Any] | None = None,
    bonus: Any = None,
    method: str | type[Method] | None = None,
    settings: Mapping[str, Any] | None = None,
    callback: Callback | None = None,
    quiet: bool = False,
) -> Any:
    """Continue a run from its last checkpoint, and return the `Run`. It raises what `train` does.

    Args:
        path: The run folder. Or that of `train_seeds`: every seed is then finished, those that
            had not begun too, and the result is a list.
        steps: The new total.
        time: How much longer to train.
        cluster: As for `train`, if it is not the run's own. "none" brings the run here.
        env: Needed if `train` was given it as an object, or it has since moved. So are
            `encoder`, `bonus` and `method`.
        env_args: Laid over the run's own.
        demos: The run's demonstrations, if they have moved. "none" goes on without them.
        settings: New values, for any settings that leave the network as it is.
    """
    given = given_settings(locals(), settings)
    return relaunch(path, env, env_args or {}, given, callback=callback, quiet=quiet)


def relaunch(
    path: PathLike,
    env: EnvLike | None,
    env_args: Mapping[str, Any],
    given: Mapping[str, Any],
    *,
    callback: Callback | None = None,
    quiet: bool = False,
    started: float | None = None,
) -> Run | list[Run]:
    """`resume`, for callers that hold settings by name and may have started the clock earlier."""
    folder = RunFolder(Path(path))
    sets = [] if folder.has_begun else read_sets(folder) or _unlisted_set(folder)
    go_on = partial(_go_on, env, env_args, given, callback, quiet)
    if not sets:
        notices = []
        if not folder.resume_command.endswith(f" {folder.shell_name}"):
            notices = [f"This is one of several seeds. To finish all: {folder.resume_command}"]
        return go_on(folder, notices, started or time.monotonic())

    runs = []
    with folder.held():
        for seeds in sets:
            begun = [seed for seed in seeds if folder.of_seed(seed).has_begun]
            if not begun:
                raise InputError(
                    f"The seeds {seeds} of {folder.path} stopped before the first had begun.",
                    "Repeat the command that started them.",
                )
            for seed in (*begun, *(seed for seed in seeds if seed not in begun)):
                if seed in begun:
                    run = go_on(folder.of_seed(seed), [], time.monotonic())
                else:  # like the first, which by now has any new settings
                    like, out = folder.of_seed(begun[0]).config, folder.of_seed(seed).path
                    own = {name: value for name, value in given.items() if name != "time"}
                    own["seed"] = seed
                    run = launch(env, env_args, own, like, out, callback=callback, quiet=quiet)
                runs.append(run)
    return runs


def _unlisted_set(folder: RunFolder) -> list[list[int]]:
    """The seeds in a folder that was written before there was a list of them."""
    numbers = (path.name.removeprefix("seed-") for path in folder.path.glob("seed-*"))
    seeds = sorted(int(number) for number in numbers if number.isascii() and number.isdigit())
    return [seeds] if seeds else []


def _go_on(
    env: EnvLike | None,
    env_args: Mapping[str, Any],
    given: Mapping[str, Any],
    callback: Callback | None,
    quiet: bool,
    folder: RunFolder,
    notices: list[str],
    started: float,
) -> Run:
    folder.require_run()
    with folder.locked():
        checkpoint = latest_checkpoint(folder, notices.append)
        saved = ConfigFile.parse(checkpoint.config, folder.checkpoints)
        changed = [*given, *["env"] * (env is not None), *["env_args"] * bool(env_args)]
        file = _read_config(folder, saved, changed)
        with file.blamed(given):
            values = overlay(file.settings, given)
            values |= new_limits(values, file.settings, given, checkpoint, notices.append)
            # A setting that is newer than the run must not get a preset's value.
            network = build(NetworkSettings, saved.settings).binding()
            values = network | values
            # The agent that the run began with is in the checkpoint, and its file may be gone.
            config = resolve(
                env or file.env or "",
                {**file.env_args, **env_args},
                values | {"init_from": None},
                values.keys() - given.keys(),
                trained_spaces(checkpoint, folder),
                is_pinned=True,
            )
        config = replace(config, run=replace(config.run, init_from=saved.settings.get("init_from")))
        for name in config.unused & network.keys() - file.settings.keys():
            del config.sources[name]  # so that it stays out of config.toml
        config.spec.budget.is_warm_start = bool(config.run.init_from)
        config.notes.extend(saved.notes)
        method = prepare_method(config, callback)
        origin = carried_over(checkpoint, saved, config, method, folder, notices.append)
        with joined(config.cluster, config.job()) as remote:
            return run_training(
                config, folder, method, origin, started, callback, quiet, notices, remote
            )


def _read_config(folder: RunFolder, saved: ConfigFile, given: list[str]) -> ConfigFile:
    """config.toml has no checksum, so damage and an edit look alike. Both must be confirmed."""
    if not folder.config.exists():
        return saved
    undo = "delete config.toml, and the checkpoint's copy of it will be used"
    try:
        file = ConfigFile.read(folder.config)
    except InputError as error:
        raise InputError(f"{error} Or {undo}.") from None
    then, now = ({"env": f.env, "env_args": f.env_args, **f.settings} for f in (saved, file))
    for name in sorted((then.keys() | now.keys()) - FREE - set(given)):
        if repr(then.get(name)) != repr(now.get(name)):  # as text, since nan differs from itself
            flags = {"env": "--env", "env_args": "--env-arg KEY=VALUE"}
            raise InputError(
                f"{folder.config} has {name} = {now.get(name)!r}, but the run was trained with "
                f"{then.get(name)!r}. To change it, give "
                f"{flags.get(name, f'--set {name}=VALUE')}.",
                f"To leave it as it was, {undo}.",
            )
    return file
