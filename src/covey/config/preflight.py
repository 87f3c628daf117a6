"""Refusing a run that this machine cannot hold, before anything is allocated or started."""

import math

from covey.config.resolved import Config
from covey.data.rows import bytes_per_row
from covey.errors import InputError
from covey.exploration.pseudo_counts import DENSITY_MODELS
from covey.methods.common.replay import ReplaySettings
from covey.spaces import ObservationReader
from covey.utils.processes import ProcessGroup
from covey.utils.system import free_memory, open_files

# These err low, so that a run that would fit is never refused.
_PROCESS_BYTES = 150 << 20  # what an interpreter with PyTorch loaded shares with no other
_COPIES_OF_WEIGHTS = 4  # the weights, a working copy, the gradient and the optimiser's statistics
_ROW_BYTES = 32  # of a rollout, beside the observation
_ENV_BYTES = 4096
_REPLAY_SHARE = 0.8  # of what is left, in the size that we suggest
_SPARE_FILES = 24  # logs, shared memory, and what starting a process takes for a moment


def require_room(config: Config) -> None:
    """Shared memory is ordinary memory here, so the size of /dev/shm does not matter."""
    workers = 0 if config.cluster.cluster not in (None, "local") else config.workers
    children = 0 if config.sync == "local" else workers + (config.sync == "central")
    children += bool(config.run.eval_every)
    _require_memory(config, workers, children)

    already_open, allowed = open_files()
    needed = already_open + _SPARE_FILES + children * ProcessGroup.FILES
    if needed > allowed:
        raise InputError(
            f"With {workers} workers this run needs {needed} open files, but the limit is "
            f"{allowed}.",
            f"Raise it with `ulimit -n {2 * needed}`, or use fewer --workers.",
        )


def _require_memory(config: Config, workers: int, children: int) -> None:
    """`workers` are those on this machine."""
    spec, envs = config.spec.policy, workers * config.run.envs_per_worker
    arrays = ObservationReader(spec.spaces.observation).allocate(1).values()
    # Learning holds each observation as it came, and again as floats.
    row = _ROW_BYTES + sum(array.nbytes + 4 * array.size for array in arrays)
    own = 0 if config.task.is_vector else _ENV_BYTES
    rollouts = envs * (own + row * (config.method_settings.rollout_steps + 1))
    weights = sum(tensor.nbytes for tensor in (spec.outline() or {}).values())
    needs = {
        f"{children} processes": (children * _PROCESS_BYTES, "use fewer --workers"),
        "rollouts": (rollouts, "lower --envs-per-worker or rollout_steps"),
        "the network": (
            weights * _COPIES_OF_WEIGHTS * max(1, children),
            "use a smaller network (hidden_sizes, conv_layers, or nec's memory_size)",
        ),
    }
    bonus, settings, free = config.spec.bonus, config.method_settings, free_memory()
    if isinstance(bonus, str):
        counts = math.prod(config.spec.bonus_settings.counts_shape(DENSITY_MODELS[bonus]))
        needs["the density model"] = (4 * counts, "lower density_levels or density_size")
    if isinstance(settings, ReplaySettings) and workers:
        row = bytes_per_row(spec.spaces, config.spec.frame_stack)
        room = _REPLAY_SHARE * (free - sum(size for size, _ in needs.values()))
        fits = float(f"{max(0, room / row):.2g}")
        needs["replay"] = (row * settings.replay_size, f"use --set replay_size={fits:.0f}")
    total = sum(size for size, _ in needs.values())
    if total > free:
        parts = [f"{_megabytes(size)} for {what}" for what, (size, _) in needs.items() if size]
        raise InputError(
            f"This run needs at least {_megabytes(total)} of memory ({', '.join(parts)}), but "
            f"{_megabytes(free)} is free.",
            f"Free some, or {max(needs.values())[1]}.",
        )


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
