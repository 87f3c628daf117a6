"""A table that only ever gains rows, and forgets its oldest."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Columns: TypeAlias = dict[str, NDArray[Any]]


class RingBuffer:
    """Row number n lies in slot n % capacity. A row never changes, so it is saved only once."""

    def __init__(self, example: Mapping[str, NDArray[Any]], capacity: int) -> None:
        """`example` is one row. Memory is taken only as rows arrive."""
        self.capacity, self.count = capacity, 0
        self.row_bytes = sum(value.nbytes for value in example.values())
        self.columns: Columns = {
            name: np.zeros((capacity, *column.shape[1:]), column.dtype)
            for name, column in example.items()
        }

    @property
    def oldest(self) -> int:
        return max(0, self.count - self.capacity)

    def append(self, rows: Mapping[str, NDArray[Any]]) -> None:
        size = len(next(iter(rows.values())))
        slots = self.slots(self.count, self.count + size)
        for name, column in self.columns.items():
            column[slots] = rows[name]
        self.count += size

    def read(self, first: int, end: int) -> Columns:
        """A copy of the rows with those numbers."""
        slots = self.slots(first, end)
        return {name: column[slots] for name, column in self.columns.items()}

    def slots(self, first: int, end: int) -> NDArray[np.int64]:
        return np.arange(first, end) % self.capacity
