"""What of a checkpoint still holds, when its run goes on with other limits, workers or code."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from torch import Tensor

from covey.config.resolved import Config
from covey.config.settings import RunSettings
from covey.errors import InputError
from covey.methods import plateau
from covey.methods.base import Method
from covey.nets import NetworkSettings
from covey.runtime.settings import ClusterSettings, RecoverySettings, ServerSettings
from covey.spaces import Spaces
from covey.spaces.serialization import rebuild_spaces
from covey.storage.checkpoints import FORMAT_VERSION, Checkpoint
from covey.storage.config_file import ConfigFile
from covey.storage.folder import SCORE_EPISODES, RunFolder
from covey.storage.logs import has_own_evaluations
from covey.storage.migrations import upgrade_state
from covey.storage.model_file import saved_spaces
from covey.storage.segments import SegmentStore
from covey.trainer.replay_handover import hand_over_replay
from covey.utils.settings import build, declared

_LIMITS = ("steps", "time", "target_score", "patience")
_RUNTIME = (RecoverySettings, ServerSettings, ClusterSettings)
FREE = {
    *_LIMITS,
    "workers",
    "sync",
    "device",
    "track",
    *(s.name for g in _RUNTIME for s in declared(g)),
}
"""What config.toml may change without being asked twice."""


def trained_spaces(checkpoint: Checkpoint, folder: RunFolder) -> Spaces | None:
    if checkpoint.spaces:
        return Spaces(*rebuild_spaces(*checkpoint.spaces))
    return saved_spaces(folder.agent()) or saved_spaces(folder.agent(best=True))  # format 1


def new_limits(
    values: Mapping[str, Any],
    saved: Mapping[str, Any],
    given: Mapping[str, Any],
    checkpoint: Checkpoint,
    say: Callable[[str], None],
) -> dict[str, Any]:
    """New limits replace their namesakes, and lift any others that have been reached."""
    old, new = (
        build(RunSettings, {name: values[name] for name in _LIMITS if name in values})
        for values in (saved, given)
    )
    step, seconds = checkpoint.step, checkpoint.seconds
    if new.steps and new.steps < step and new.steps != old.steps:
        raise InputError(
            f"--steps is the new total, and the run is at step {step:,} already.",
            f"For {new.steps:,} more, give --steps {step + new.steps}.",
        )
    if new == RunSettings():
        return {}
    limits: dict[str, Any] = {
        "steps": new.steps or (old.steps if (old.steps or 0) > step else None),
        "time": old.time if (old.time or 0) > seconds and not old.patience else None,
        "target_score": new.target_score,
        "patience": new.patience,
    }
    if new.time:
        limits["time"] = round(seconds + new.time, 3)
    if new.target_score is None and not _had_reached(checkpoint, old.target_score):
        limits["target_score"] = old.target_score
    if not (limits["steps"] or limits["time"]):  # a new target alone gets the same budget again
        limits["steps"] = old.steps and step + old.steps
        limits["time"] = old.time and round(seconds + old.time, 3)

    # In format 1 no schedule followed the budget, though the user had not fixed it.
    span = (
        None if given.keys() & {"schedule_steps", "follow_budget"} else values.get("schedule_steps")
    )
    is_outrun = isinstance(span, int) and (limits["steps"] or span + 1) > span
    if checkpoint.format_version == 1 and is_outrun and values.get("preset") in ("tuned", "paper"):
        say("The learning rate's schedule is stretched to the new budget.")
        limits["follow_budget"] = ["schedule_steps"]
    return limits


def carried_over(
    checkpoint: Checkpoint,
    saved: ConfigFile,
    config: Config,
    method: Method,
    folder: RunFolder,
    say: Callable[[str], None],
) -> Checkpoint:
    """The checkpoint, checked against the method and made to fit the workers."""
    now, then = config.values(), saved.settings
    changed = [n for n in now if n in then and repr(_as_saved(now[n])) != repr(then[n])]
    is_regrouped = any(name in changed for name in ("workers", "envs_per_worker", "replay_size"))
    checkpoint = _upgraded(checkpoint, method, then.get("target_score"))
    if config.run.patience != then.get("patience"):
        checkpoint = _with_no_plateau(checkpoint, method)
    _require_same_network(checkpoint, saved, config, method, changed, is_regrouped)
    if config.run.eval_every and not has_own_evaluations(folder):
        raise InputError(
            f"{folder.evaluations} is not covey's, and eval_every writes it.", "Move it."
        )

    if config.spec.demonstrations and then.get("demos", "none") == "none":
        raise InputError(
            "Demonstrations are cloned as a run begins, and this one began without them.",
            f"Start a new run with --demos and --init-from {folder.shell_name}.",
        )

    checkpoint = replace(checkpoint, config=config.to_text())
    if config.run.target_score != then.get("target_score"):
        checkpoint = replace(checkpoint, next_attempt=0, is_reached=False)
    if checkpoint.fingerprint not in ("", config.task.fingerprint):
        stale = "scores, open episodes and replay" if method.state().appended else "scores"
        say(
            "The environment's code or arguments have changed since the checkpoint. The agent goes "
            f"on, but its old {stale} are set aside, and the best agent is evaluated again."
        )
        fresh, checkpoint = Checkpoint(checkpoint.config), _with_no_plateau(checkpoint, method)
        names = ("scores", "first_scores", "score_range", "next_attempt", "is_reached", "workers")
        return replace(checkpoint, **{name: getattr(fresh, name) for name in names})
    if not is_regrouped:
        return checkpoint
    say("The workers, their environments or their replay have changed, so episodes start afresh.")
    workers = {}
    if "replay" in method.state().appended:
        workers = hand_over_replay(config.job(), checkpoint.workers, SegmentStore(folder.segments))
    return replace(checkpoint, workers=workers)


def _with_no_plateau(checkpoint: Checkpoint, method: Method) -> Checkpoint:
    """The watch for one begins again, if the run still has patience."""
    common = {name: tensor for name, tensor in checkpoint.common.items() if name != plateau.KEY}
    if (fresh := method.state().common.get(plateau.KEY)) is not None:
        common[plateau.KEY] = fresh.clone()
    return replace(checkpoint, common=common)


def _had_reached(checkpoint: Checkpoint, target: float | None) -> bool:
    """In format 1 the training score decided."""
    if checkpoint.format_version > 1 or target is None:
        return checkpoint.is_reached
    scores = checkpoint.scores
    return len(scores) == SCORE_EPISODES and statistics.fmean(scores) >= target


def _upgraded(checkpoint: Checkpoint, method: Method, target: float | None) -> Checkpoint:
    if checkpoint.format_version == FORMAT_VERSION:
        return checkpoint
    return replace(
        checkpoint,
        common=upgrade_state(checkpoint.common, method),
        is_reached=_had_reached(checkpoint, target),
        format_version=FORMAT_VERSION,
    )


def _require_same_network(
    checkpoint: Checkpoint,
    saved: ConfigFile,
    config: Config,
    method: Method,
    changed: list[str],
    is_regrouped: bool,
) -> None:
    state, snapshots = method.state(), [] if is_regrouped else checkpoint.workers.values()
    broken = config.spec.policy.network.breaks(build(NetworkSettings, saved.settings))
    is_reshaped = _layout(state.common) != _layout(checkpoint.common) or any(
        not _layout(snapshot["private"]).items() <= _layout(state.private).items()
        for snapshot in snapshots
    )
    if broken or is_reshaped or "log_info" in changed:
        new = ", ".join(broken or (name for name in changed if name not in FREE))
        cause = f"the new {new}" if new else "the environment or a plug-in"
        raise InputError(
            f"The checkpoint does not fit {cause}.", "Put that back as it was, or start a new run."
        )


def _as_saved(value: Any) -> Any:
    return [_as_saved(item) for item in value] if isinstance(value, tuple) else value


def _layout(tensors: Mapping[str, Tensor]) -> dict[str, object]:
    return {name: (tensor.shape, tensor.dtype) for name, tensor in tensors.items()}
