"""Picking the nearest keys out of a matrix product. docs/performance.md times it against faiss."""

import numpy as np
from numpy.typing import NDArray

from covey.jit import compiled

_BLOCK = 32


@compiled
def nearest(
    products: NDArray[np.float32], square_norms: NDArray[np.float32], count: int
) -> NDArray[np.int64]:
    """For each row of query-by-key products, the `count` nearest keys in order, then -1s.

    |q - k|² is |k|² - 2 q·k, but for a term that all of a query's keys share.
    """
    slots = np.full((len(products), count), -1, np.int64)
    best, two = np.empty(count, np.float32), np.float32(2)
    for query in range(len(products)):
        best[:] = np.inf
        chosen = slots[query]
        for first in range(0, len(square_norms), _BLOCK):
            norms = square_norms[first : first + _BLOCK]
            row = products[query, first : first + _BLOCK]
            # Most blocks hold nothing nearer, which this loop finds out with vector instructions.
            limit, has_nearer = best[-1], False
            for k in range(len(norms)):
                has_nearer |= norms[k] - two * row[k] < limit
            for k in range(len(norms) * has_nearer):
                distance, place = norms[k] - two * row[k], count - 1
                if not distance < best[place]:
                    continue
                while place and distance < best[place - 1]:
                    best[place], chosen[place] = best[place - 1], chosen[place - 1]
                    place -= 1
                best[place], chosen[place] = distance, first + k
    return slots
