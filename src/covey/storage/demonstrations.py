"""Reading demonstrations, from an .npz file or a Minari dataset, and checking that they fit."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.data.demonstrations import Demonstrations
from covey.errors import InputError, require_extra
from covey.spaces import MASK, ActionDecoder, Field, MaskReader, ObservationReader, Spaces
from covey.spaces.actions import Numbers

MOST_BYTES = 1_000_000_000
"""Unpacked. Every worker holds a copy."""

_OUTCOMES = ("rewards", "terminations", "truncations")
_SLACK = 1e-4  # of a bound, for numbers that were rounded
_LAYOUT = (
    "It needs, with a row for each step: observations (or observations.FIELD for each field of a "
    "Dict), actions, rewards, terminations and truncations."
)

Arrays = Mapping[str, NDArray[Any]]


def is_file(name: str) -> bool:
    """Anything else is a Minari id, which has no suffix."""
    return bool(Path(name).suffix) or Path(name).is_file()


def read_demonstrations(name: str, spaces: Spaces) -> Demonstrations:
    arrays, finals = (_read_npz(Path(name)), None) if is_file(name) else _read_minari(name)
    try:
        return _assemble(arrays, finals, spaces)
    except InputError as error:
        raise InputError(f"In the demonstrations {name}, {error.cause}", error.cure) from None


def _read_npz(path: Path) -> Arrays:
    try:
        with np.load(path) as file:
            _require_room(sum(member.file_size for member in file.zip.infolist()), path)
            return dict(file)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except Exception:  # whatever the fault, it lies in the file
        raise InputError(
            f"{path} is not an .npz file of plain arrays: it is damaged, or holds Python objects.",
            f"Write it with numpy.savez. {_LAYOUT}",
        ) from None


def _read_minari(name: str) -> tuple[Arrays, Arrays]:
    """It also has each episode's last observation."""
    require_extra(
        f"--demos {name}, which is no .npz file and so is a Minari id,", "minari", "minari"
    )
    import minari

    steps: dict[str, list[NDArray[Any]]] = {}
    finals: dict[str, list[NDArray[Any]]] = {}
    size = 0
    try:
        for episode in minari.load_dataset(name).iterate_episodes():
            arrays = dict(_flattened("actions", episode.actions))
            arrays |= {outcome: np.array(getattr(episode, outcome)) for outcome in _OUTCOMES}
            arrays["truncations"][-1] |= not arrays["terminations"][-1]
            for key, rows in _flattened("observations", episode.observations):
                arrays[key] = rows[:-1]
                finals.setdefault(key, []).append(rows[-1:])
            for key, rows in arrays.items():
                steps.setdefault(key, []).append(rows)
            _require_room(size := size + sum(rows.nbytes for rows in arrays.values()), name)
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(
            f"There is no Minari dataset {name} on this machine.",
            "Fetch it with `minari download`, or give a file that ends in .npz.",
        ) from None
    except Exception as error:  # whatever the fault, it lies in the dataset
        raise InputError(f"The Minari dataset {name} cannot be read: {error}") from error
    return _joined(steps), _joined(finals)


def _flattened(name: str, value: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    if not isinstance(value, Mapping | tuple):
        yield name, np.asarray(value)
        return
    for key, part in value.items() if isinstance(value, Mapping) else enumerate(value):
        yield from _flattened(f"{name}.{key}", part)


def _joined(parts: Mapping[str, list[NDArray[Any]]]) -> Arrays:
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}


def _require_room(size: int, name: object) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{name} unpacks to over {MOST_BYTES:,} bytes, the most that demonstrations may take.",
            "Keep fewer episodes.",
        )


def _assemble(arrays: Arrays, finals: Arrays | None, spaces: Spaces) -> Demonstrations:
    steps = len(np.atleast_1d(_named(arrays, "rewards")))
    if not steps:
        raise InputError("there are no steps.", _LAYOUT)
    rewards, *flags = (_column(arrays, name, steps, ()) for name in _OUTCOMES)
    for name, flag in zip(_OUTCOMES[1:], flags, strict=True):
        _require(name, flag, (flag == 0) | (flag == 1), "true or false")
    terminated, is_last = flags[0] != 0, (flags[0] != 0) | (flags[1] != 0)
    is_last[-1] = True

    # Each episode takes one more row than it has steps.
    before = np.arange(steps) + np.cumsum(is_last) - is_last
    observations = spaces.blank_observations(steps + is_last.sum())
    for field in ObservationReader(spaces.observation).fields:
        key, rows = _key("observations", field), observations[field.name]
        rows[before] = shown = _members(arrays, key, field, steps, is_action=False)
        last = shown[is_last] if finals is None else finals[key].reshape(-1, *field.shape)
        rows[before[is_last] + 1] = last
    decoder = ActionDecoder(spaces.action)
    actions = _as_drawn(arrays, decoder, steps)
    if MASK in observations and (masks := observations.get(f"obs.{MASK}")) is not None:
        read = MaskReader(spaces.action)
        observations[MASK] = np.array([read(mask, ended=True) for mask in masks])
        choices = actions[:, : len(decoder.choices)].astype(int)
        places = choices + np.cumsum([0, *decoder.choices[:-1]])
        is_legal = np.take_along_axis(observations[MASK][before], places, 1)
        _require("actions", choices, is_legal, "legal under that row's mask")

    def led_to(values: NDArray[Any], dtype: Any) -> Any:
        rows = np.zeros((steps + is_last.sum(), *values.shape[1:]), dtype)
        rows[before + 1] = values
        return rows

    # A file does not say where a step led that a time limit cut off, so that step is left out.
    is_known = ~is_last | terminated | (finals is not None)
    is_linked, is_kept = led_to(is_known, bool), ~led_to(~is_known, bool)
    if not is_linked.any():
        raise InputError("every step is truncated, so none is known to lead anywhere.", _LAYOUT)
    return Demonstrations(
        {name: rows[is_kept] for name, rows in observations.items()},
        led_to(actions.reshape(steps, *decoder.shape), np.float32)[is_kept],
        led_to(rewards, np.float32)[is_kept],
        led_to(terminated, bool)[is_kept],
        is_linked[is_kept],
    )


def _as_drawn(arrays: Arrays, decoder: ActionDecoder, steps: int) -> NDArray[np.float64]:
    """[steps, width]: the inverse of the decoder."""
    drawn = np.zeros((steps, decoder.width))
    for field, part in zip(decoder.fields, decoder.parts, strict=True):
        values = _members(arrays, _key("actions", field), field, steps, is_action=True)
        if isinstance(part, Numbers):
            values = (values - part.centre) / np.where(part.radius > 0, part.radius, 1)
        else:
            values = values.astype(np.int64) - part.start
        drawn[:, part.columns] = values.reshape(steps, -1)
    return drawn


def _members(arrays: Arrays, key: str, field: Field, steps: int, is_action: bool) -> NDArray[Any]:
    """Real observations may stray from their bounds, as environments' own do."""
    values, space = _column(arrays, key, steps, field.shape), field.space
    is_real = np.issubdtype(space.dtype, np.floating)
    if is_action or not is_real:
        low, high = (np.asarray(bound, float) for bound in field.bounds)
        slack = _SLACK * np.maximum(1, np.minimum(abs(low), abs(high))) if is_real else 0
        is_inside = (values >= low - slack) & (values <= high + slack)
        _require(key, values, is_inside & (is_real or values % 1 == 0), f"within {space}")
    return values


def _column(arrays: Arrays, key: str, steps: int, shape: tuple[int, ...]) -> NDArray[Any]:
    values, wanted = _named(arrays, key), (steps, *shape)
    if math.prod(shape) == 1 and values.shape in ((steps,), (steps, 1)):
        values = values.reshape(wanted)
    if values.shape != wanted:
        raise InputError(
            f"{key} has the shape {values.shape}, but {steps:,} steps of this environment make "
            f"{wanted}.",
            "Give every array a row for each step, and record them in the same environment.",
        )
    if values.dtype.kind not in "biuf":
        raise InputError(f"{key} holds {values.dtype}, and not numbers.", _LAYOUT)
    _require(key, values, abs(values.astype(float)) <= np.finfo(np.float32).max, "finite")
    return values


def _named(arrays: Arrays, key: str) -> NDArray[Any]:
    if key not in arrays:
        raise InputError(f"there is no {key}, only {', '.join(arrays) or 'nothing'}.", _LAYOUT)
    return arrays[key]


def _require(key: str, values: NDArray[Any], is_right: NDArray[np.bool_], what: str) -> None:
    if not is_right.all():
        place = tuple(np.argwhere(~is_right)[0])
        raise InputError(
            f"{key} holds {values[place]} in row {place[0]}, which is not {what}.",
            "Correct that row, or leave its episode out.",
        )


def _key(kind: str, field: Field) -> str:
    return kind + field.name.removeprefix("obs")
