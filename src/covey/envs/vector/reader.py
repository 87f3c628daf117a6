"""Reading what a vector environment shows into a batch of observations."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv, VectorEnv
from numpy.typing import NDArray

from covey.envs.fitting import mask_places
from covey.envs.inspection import layers_of
from covey.envs.member import require_info
from covey.spaces import MASK, MaskReader, ObservationReader, Observations, Spaces


class VectorReader:
    """`spaces` has the fields in the order that the policy knows."""

    def __init__(self, env: VectorEnv[Any, Any, Any], spaces: Spaces) -> None:
        self._reader, self._width = ObservationReader(spaces.observation), env.num_envs
        self._read_mask = MaskReader(env.single_action_space)
        self._places = mask_places(env.single_action_space, spaces.action)
        self._ask = _mask_method(env) if self._places else lambda: None
        self.has_seen_mask = False

    def read(self, observations: Any, info: Any, ended: NDArray[np.bool_]) -> Observations:
        """Of every environment. Those that have `ended` need nothing legal."""
        require_info(info)
        shown = self._reader.read_batch(observations, self._width)
        if not self._places:
            return _finite(shown)
        holder = observations if isinstance(observations, dict) and MASK in observations else info
        masks = holder[MASK] if MASK in holder else self._ask()
        return _finite(shown) | {MASK: self._legal(masks, holder, np.arange(self._width), ended)}

    def read_finals(self, finals: Any, info: Any, rows: NDArray[np.int64]) -> Observations:
        """Of those rows, from a batch of every environment's or from a list with gaps."""
        holder: Any = info
        if isinstance(finals, list) or getattr(finals, "dtype", None) == np.dtype(object):
            shown = self._reader.allocate(len(rows))
            for place, row in enumerate(rows):
                self._reader.write(finals[row], shown, place)
            if isinstance(finals[rows[0]], dict) and MASK in finals[rows[0]]:
                holder = {MASK: [final and final[MASK] for final in finals]}
        else:
            shown = self._reader.read_batch(row_of(finals, rows), len(rows))
            holder = finals if isinstance(finals, dict) and MASK in finals else info
        if self._places:
            shown[MASK] = self._legal(holder.get(MASK), holder, rows, np.ones(len(rows), bool))
        return _finite(shown)

    def _legal(
        self, masks: Any, holder: Any, rows: NDArray[np.int64], ended: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        legal = np.ones((len(rows), len(self._places)), bool)
        if masks is None:
            return legal
        self.has_seen_mask = True
        is_given = np.asarray(holder.get(f"_{MASK}", np.ones(self._width, bool)))[rows]
        rows, ended = rows[is_given], ended[is_given]
        is_table = isinstance(masks, np.ndarray) and masks.shape == (self._width, len(self._places))
        if is_table:
            legal[is_given] = self._read_mask.complete(masks[rows] != 0, ended)
        else:
            for place, row, has_ended in zip(np.flatnonzero(is_given), rows, ended, strict=True):
                if (mask := row_of(masks, row)) is not None:
                    legal[place] = self._read_mask(mask, has_ended)
        return np.ascontiguousarray(legal[:, self._places])


def row_of(batch: Any, row: Any) -> Any:
    """One environment's part of a batch, however that nests."""
    if isinstance(batch, Mapping):
        return {key: row_of(part, row) for key, part in batch.items()}
    return tuple(row_of(part, row) for part in batch) if isinstance(batch, tuple) else batch[row]


def _finite(shown: Observations) -> Observations:
    for name, rows in shown.items():
        if rows.dtype == np.float32 and not np.isfinite(rows).all():
            raise FloatingPointError(f"The environment returned NaN or infinity in {name}.")
    return shown


def _mask_method(env: Any) -> Callable[[], Any]:
    """Its own `action_masks`, or that of the environments within it."""
    for layer in layers_of(env):
        if isinstance(layer, VectorEnv) and hasattr(layer, "action_masks"):
            ask = layer.action_masks
            return lambda: list(masks) if isinstance(masks := ask(), tuple) else masks
        if isinstance(layer, SyncVectorEnv | AsyncVectorEnv):
            call = layer.call
            if all(call("has_wrapper_attr", "action_masks")):
                return lambda: list(call("action_masks"))
    return lambda: None
