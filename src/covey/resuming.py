"""`covey.resume`: from a run folder to a finished run."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from covey.cluster.joining import joined
from covey.envs.source import EnvLike
from covey.errors import InputError
from covey.methods.method import Method
from covey.nets import NetworkSettings
from covey.running import Callback, Run, prepare_method, see_through
from covey.runs.checkpoints import Checkpoint, latest_checkpoint
from covey.runs.config import Config
from covey.runs.config_file import ConfigFile
from covey.runs.folder import RunFolder
from covey.runs.resolve import overlay, resolve
from covey.runs.settings import RunSettings
from covey.runs.tally import Tally
from covey.runtime.settings import ClusterSettings, RecoverySettings, ServerSettings
from covey.settings import build, declared
from covey.training import PathLike

_LIMITS = ("steps", "time", "target_score")
_RUNTIME = (RecoverySettings, ServerSettings, ClusterSettings)
_FREE = {*_LIMITS, "workers", "sync", "device", *(s.name for g in _RUNTIME for s in declared(g))}
"""What config.toml may change without being asked twice."""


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
    encoder: str | Callable[..., Any] | None = None,
    bonus: Any = None,
    method: str | type[Method] | None = None,
    settings: Mapping[str, Any] | None = None,
    callback: Callback | None = None,
    quiet: bool = False,
) -> Run:
    """Continue a run from its last checkpoint. It raises what `train` does.

    Args:
        path: The run folder.
        steps: The new total.
        time: How much longer to train.
        cluster: As for `train`. Without it the run goes on here, wherever it began.
        env: Needed if `train` was given it as an object, or it has since moved. So are
            `encoder`, `bonus` and `method`.
        settings: New values, for any settings that leave the network as it is.
    """
    keywords = {
        "steps": steps,
        "time": time,
        "target_score": target_score,
        "workers": workers,
        "device": device,
        "cluster": cluster,
        "encoder": encoder,
        "bonus": bonus,
        "method": method,
    }
    given = {**(settings or {}), **{k: v for k, v in keywords.items() if v is not None}}
    return relaunch(path, env, given, callback=callback, quiet=quiet)


def relaunch(
    path: PathLike,
    env: EnvLike | None,
    given: Mapping[str, Any],
    *,
    callback: Callback | None = None,
    quiet: bool = False,
    started: float | None = None,
) -> Run:
    """`resume`, for callers that hold settings by name and may have started the clock earlier."""
    started = time.monotonic() if started is None else started
    folder, notices = RunFolder(Path(path)), list[str]()
    folder.require_run()
    with folder.locked():
        checkpoint = latest_checkpoint(folder, notices.append)
        saved = ConfigFile.parse(checkpoint.config, folder.checkpoints)
        file = _read_config(folder, saved, [*given, *["env"] * (env is not None)])
        with file.blamed(given):
            values = overlay(file.settings, given) | _limits(file.settings, given, checkpoint)
            # A setting that is newer than the run must not get a preset's value.
            values = build(NetworkSettings, saved.settings).binding() | values
            # The agent that the run began with is in the checkpoint, and its file may be gone.
            config = resolve(env or file.env or "", file.env_args, values | {"init_from": None})
        config = replace(config, run=replace(config.run, init_from=saved.settings.get("init_from")))
        method = prepare_method(config)
        origin = _adapt(checkpoint, saved, config, method, notices.append)
        with joined(config.cluster, config.job()) as remote:
            return see_through(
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
    for name in sorted((then.keys() | now.keys()) - _FREE - set(given)):
        if repr(then.get(name)) != repr(now.get(name)):  # as text, since nan differs from itself
            cure = "" if name == "env_args" else f"To change it, give --set {name}=VALUE. "
            cure = "To change it, give --env. " if name == "env" else cure
            raise InputError(
                f"{folder.config} has {name} = {now.get(name)!r}, but the run was trained with "
                f"{then.get(name)!r}. {cure}To leave it as it was, {undo}."
            )
    return file


def _limits(
    saved: Mapping[str, Any], given: Mapping[str, Any], checkpoint: Checkpoint
) -> dict[str, Any]:
    """New limits replace their namesakes, and lift any others that have been reached."""
    old, new = (
        build(RunSettings, {name: each[name] for name in _LIMITS if name in each})
        for each in (saved, given)
    )
    step, seconds = checkpoint.step, checkpoint.seconds
    if new.steps and new.steps < step and new.steps != old.steps:
        raise InputError(
            f"--steps is the new total, and the run is at step {step:,} already. "
            f"For {new.steps:,} more, give --steps {step + new.steps}."
        )
    if new == RunSettings():
        return {}
    score = Tally(checkpoint).settled_score
    limits = {
        "steps": new.steps or (old.steps if (old.steps or 0) > step else None),
        "time": old.time if (old.time or 0) > seconds else None,
        "target_score": new.target_score,
    }
    if new.time:
        limits["time"] = round(seconds + new.time, 3)
    if new.target_score is None and old.target_score is not None and score < old.target_score:
        limits["target_score"] = old.target_score
    if not (limits["steps"] or limits["time"]):  # a new target alone gets the same budget again
        limits["steps"] = old.steps and step + old.steps
        limits["time"] = old.time and round(seconds + old.time, 3)
    return limits


def _adapt(
    checkpoint: Checkpoint,
    saved: ConfigFile,
    config: Config,
    method: Method,
    say: Callable[[str], None],
) -> Checkpoint:
    """The checkpoint, checked against the method and made to fit the workers."""
    state, now = method.state(), config.values()
    changed = [name for name in now if name in saved.settings and name not in _FREE]
    changed = [name for name in changed if _as_saved(now[name]) != saved.settings[name]]
    workers = checkpoint.workers
    if any(now[name] != saved.settings[name] for name in ("workers", "envs_per_worker")):
        say("The workers or their environments have changed in number, so episodes start afresh.")
        if state.appended:
            say("Each worker's replay starts empty, and warms up again.")
        workers = {}
    pairs = [(state.common, checkpoint.common)]
    pairs += [(state.private, each["private"]) for each in workers.values() if each["private"]]
    broken = config.parts.blueprint.network.breaks(build(NetworkSettings, saved.settings))
    is_reshaped = any(_layout(ours) != _layout(theirs) for ours, theirs in pairs)
    if broken or is_reshaped or "log_info" in changed:
        new = ", ".join(broken or changed)
        cause = f"the new {new}" if new else "the environment or a plug-in"
        raise InputError(
            f"The checkpoint does not fit {cause}. Put that back as it was, or start a new run."
        )
    return replace(checkpoint, config=config.to_text(), workers=workers)


def _as_saved(value: Any) -> Any:
    return [_as_saved(each) for each in value] if isinstance(value, tuple) else value


def _layout(tensors: Mapping[str, Tensor]) -> dict[str, object]:
    return {name: (each.shape, each.dtype) for name, each in tensors.items()}
