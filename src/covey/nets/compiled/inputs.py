"""A policy's inputs, for observations that hold no image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.kernels.dense import standardize
from covey.kernels.products import Floats
from covey.nets.inputs import OneHotInput, ScaledInput
from covey.nets.policy import Policy
from covey.spaces import Observations


class CompiledInputs:
    """[N, ...] fields to the [N, size] rows that the encoder's dense layers take."""

    def __init__(self, policy: Policy, is_actors: bool = False) -> None:
        pairs, hidden = zip(policy.field_names, policy.inputs, strict=True), policy.hidden_fields
        self._fields: dict[str, Any] = {
            name: scaler for name, scaler in pairs if not (is_actors and name in hidden)
        }
        sizes = [scaler.shape[0] for scaler in self._fields.values()]
        self._shown = np.flatnonzero(np.repeat([n not in hidden for n in self._fields], sizes))
        self.size, self.shown_size = sum(sizes), len(self._shown)
        self.refresh()

    def shown(self, rows: Floats) -> Floats:
        """Without the columns that only the critic sees."""
        return rows if self.shown_size == self.size else rows.take(self._shown, axis=1)

    def refresh(self) -> None:
        """Take up the latest statistics."""
        self._statistics = {
            name: (scaler.centre.numpy().copy(), scaler.scale.numpy().copy(), scaler.clip)
            for name, scaler in self._fields.items()
            if isinstance(scaler, ScaledInput)
        }

    def __call__(self, observations: Observations) -> Floats:
        parts = []
        for name, scaler in self._fields.items():
            values = observations[name]
            if statistics := self._statistics.get(name):
                rows = np.ascontiguousarray(values, np.float32).reshape(-1, len(statistics[0]))
                parts.append(np.empty_like(rows))
                standardize(rows, *statistics, parts[-1])
            else:
                parts.append(_one_hot(scaler, values))
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def _one_hot(scaler: OneHotInput, values: NDArray[Any]) -> Floats:
    places = values.reshape(-1, scaler.columns)
    if scaler.has_digits:
        columns, starts, divisors, moduli = scaler.digits.numpy()
        places = (places[:, columns] - starts) // divisors % moduli
    rows = np.zeros((len(places), *scaler.shape), np.float32)
    rows[np.arange(len(places))[:, None], places + scaler.offsets.numpy()] = 1
    return rows
