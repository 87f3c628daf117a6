"""Checkpoints on disk. Each is a folder of arrays, committed by a manifest that checksums them."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from covey.errors import InputError
from covey.storage.files import partial_of, require_known_format, write_atomically, writing
from covey.storage.folder import CHECKPOINT_NAME, RunFolder
from covey.storage.segments import SegmentStore, segments_in
from covey.utils.disk import sync_folder

FORMAT_VERSION = 2
_KEPT = 3
_LARGE_BYTES = 1 << 20
_INTEGERS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
_MANIFEST, _ARRAYS = "manifest.json", "state.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """Its fields hold plain data, arrays and tensors. The defaults are a run's very beginning."""

    config: str
    """The text of config.toml."""
    step: int = 0
    seconds: float = 0.0
    restarts: int = 0
    episodes: int = 0
    scores: list[float] = field(default_factory=list)
    """Of the latest episodes."""
    log_sizes: dict[str, int] = field(default_factory=dict)
    common: dict[str, Tensor] = field(default_factory=dict)
    """The method's arrays that exist once in a run."""
    workers: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each worker's snapshot, by its number."""
    lengths: list[int] = field(default_factory=list)
    """Of the latest episodes."""
    score_range: list[float] = field(default_factory=list)
    """The lowest and the highest of all episodes."""
    first_scores: list[float] = field(default_factory=list)
    """Of the run's first episodes."""
    is_masked: bool = False
    next_attempt: float = 0
    """The step from which the agent may again be evaluated against the target."""
    is_reached: bool = False
    spaces: list[dict[str, Any]] = field(default_factory=list)
    """The environment's, as a model file describes them."""
    fingerprint: str = ""
    env_attrs: dict[str, Any] = field(default_factory=dict)
    """What a callback has set, encoded as arguments are."""
    tracking_id: str = ""
    format_version: int = FORMAT_VERSION
    """That of the file that `common` came from, until it has been upgraded."""


def save_checkpoint(folder: RunFolder, checkpoint: Checkpoint) -> None:
    """Older ones are deleted only once this one is committed."""
    tensors: dict[str, Tensor] = {}

    def set_aside(value: Tensor | np.ndarray[Any, Any]) -> dict[str, Any]:
        name, tensor = str(len(tensors)), torch.as_tensor(value)
        place = {"$tensor" if isinstance(value, Tensor) else "$array": name}
        if (nonzero := _where_if_sparse(tensor)) is None:
            tensors[name] = tensor.clone(memory_format=torch.contiguous_format)
            return place
        tensors[name], tensors[f"{name}.at"] = tensor.flatten()[nonzero], nonzero
        return place | {"shape": tensor.shape}

    state = json.loads(json.dumps(vars(checkpoint), default=set_aside))
    arrays = safetensors.torch.save(tensors)
    body = {"format_version": FORMAT_VERSION, "files": {_ARRAYS: _sha256(arrays)}, "state": state}

    with writing(folder.checkpoints):
        folder.checkpoints.mkdir(exist_ok=True)
        older = _newest_first(folder)
    number = _number(older[0]) + 1 if older else 1
    path = folder.checkpoints / f"{number:06}-step-{checkpoint.step}"
    try:
        write_atomically(path / _ARRAYS, arrays)
        write_atomically(path / _MANIFEST, json.dumps(body | {"sha256": _seal(body)}).encode())
    finally:
        if not (path / _MANIFEST).exists():
            _remove(path)
    sync_folder(folder.checkpoints)

    kept = [earlier for earlier in older if (earlier / _MANIFEST).exists()][: _KEPT - 1]
    for stale in set(older) - set(kept):
        _remove(stale)


def _remove(path: Path) -> None:
    """Whatever the user has put in there stays."""
    with suppress(OSError):
        for name in (_MANIFEST, _ARRAYS):  # in that order, so a part never looks damaged
            (path / name).unlink(missing_ok=True)
            partial_of(path / name).unlink(missing_ok=True)
        path.rmdir()


def latest_checkpoint(folder: RunFolder, say: Callable[[str], None]) -> Checkpoint:
    """The newest that is whole. It `say`s which it passed over."""
    damaged: list[str] = []
    for path in _newest_first(folder):
        if not (path / _MANIFEST).exists():  # the run ended while writing it
            continue
        try:
            checkpoint = _load(path)
        except InputError:
            raise
        except Exception as error:  # whatever the fault, it lies in the files
            damaged.append(f"The checkpoint {path} is damaged ({error}).")
            continue
        for fault in damaged:
            say(f"{fault} Falling back to the one at step {checkpoint.step:,}.")
        return _with_whole_replay(checkpoint, folder, say)
    cause = "It stopped before its first, so it had not begun to train."
    cure = "Repeat the command that started it."
    if folder.config.exists() or folder.metrics.exists():
        cure = "Train again, with another --out."
    if damaged or folder.agent().exists():
        cause = " ".join(damaged) or "They have been removed."
        cure = f"To start a new run from its agent: covey train ENV --init-from {folder.shell_name}"
    raise InputError(f"{folder.path} has no checkpoint to resume from. {cause} {cure}")


def segments_in_use(folder: RunFolder) -> set[str]:
    """Those that any checkpoint names."""
    names: set[str] = set()
    for path in _newest_first(folder):
        with suppress(Exception):  # a damaged one is of no use
            state = json.loads((path / _MANIFEST).read_bytes())["state"]
            for snapshot in state["workers"].values():
                names.update(segments_in(snapshot))
    return names


def _load(path: Path) -> Checkpoint:
    body = json.loads((path / _MANIFEST).read_bytes())
    if body.pop("sha256", None) != _seal(body):
        raise ValueError(f"the checksum of {_MANIFEST} does not match")
    require_known_format(path, body["format_version"], FORMAT_VERSION)
    arrays = (path / _ARRAYS).read_bytes()
    if _sha256(arrays) != body["files"][_ARRAYS]:
        raise ValueError(f"the checksum of {_ARRAYS} does not match")
    tensors = safetensors.torch.load(arrays)

    def put_back(value: dict[str, Any]) -> Any:
        if not isinstance(name := value.get("$tensor", value.get("$array")), str):
            return value
        tensor = tensors[name]
        if "shape" in value:
            tensor = tensor.new_zeros(value["shape"])
            tensor.view(-1)[tensors[f"{name}.at"]] = tensors[name]
        return tensor.numpy() if "$array" in value else tensor

    state = json.loads(json.dumps(body["state"]), object_hook=put_back)
    return Checkpoint(**state | {"format_version": body["format_version"]})


def _where_if_sparse(tensor: Tensor) -> Tensor | None:
    """The places of a large array's nonzero entries, if they are few, as in a density model."""
    if tensor.nbytes < _LARGE_BYTES:
        return None
    bits = tensor.flatten().view(_INTEGERS[tensor.itemsize]).numpy() != 0  # -0.0 is no zero
    is_sparse = np.count_nonzero(bits) * (8 + tensor.itemsize) < tensor.nbytes / 2
    return torch.from_numpy(np.flatnonzero(bits)) if is_sparse else None


def _with_whole_replay(
    checkpoint: Checkpoint, folder: RunFolder, say: Callable[[str], None]
) -> Checkpoint:
    """Older checkpoints share its segments, so going back to one would not mend them."""
    store, workers = SegmentStore(folder.segments), dict(checkpoint.workers)
    for worker, snapshot in checkpoint.workers.items():
        try:
            for name in segments_in(snapshot):
                store.read(name)
        except (OSError, ValueError) as error:
            say(f"Worker {worker}'s saved replay is damaged ({error}), so it starts empty.")
            workers[worker] = snapshot | {"private": {}, "appended": {}}
    return replace(checkpoint, workers=workers)


def _newest_first(folder: RunFolder) -> list[Path]:
    """By number, since a run that rolls back passes the same steps again."""
    paths = folder.checkpoints.glob("*")
    ours = [path for path in paths if CHECKPOINT_NAME.fullmatch(path.name)]
    return sorted(ours, key=_number, reverse=True)


def _number(path: Path) -> int:
    return int(path.name.partition("-")[0])


def _seal(body: dict[str, Any]) -> str:
    return _sha256(json.dumps(body, sort_keys=True).encode())


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
