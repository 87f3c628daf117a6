"""Searching and writing an episodic memory. The manual times the search against faiss."""

import numpy as np
from numpy.typing import NDArray

from covey.kernels import compiled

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


@compiled
def write(
    rate: float,
    new_hashes: NDArray[np.int64],
    keys: NDArray[np.float32],
    square_norms: NDArray[np.float32],
    values: NDArray[np.float32],
    sizes: NDArray[np.int64],
    hashes: NDArray[np.int64],
    last_used: NDArray[np.int64],
    clock: NDArray[np.int64],
    actions: NDArray[np.int64],
    new_keys: NDArray[np.float32],
    returns: NDArray[np.float32],
) -> None:
    for i, action in enumerate(actions):
        size, slot = sizes[action], 0
        while slot < size and hashes[action, slot] != new_hashes[i]:
            slot += 1
        if slot < size:
            values[action, slot] += rate * (returns[i] - values[action, slot])
        else:
            if size == values.shape[1]:
                slot = int(last_used[action].argmin())
            else:
                sizes[action] += 1
            values[action, slot], hashes[action, slot] = returns[i], new_hashes[i]
        keys[action, slot], square_norms[action, slot] = new_keys[i], np.square(new_keys[i]).sum()
        clock[0] += 1
        last_used[action, slot] = clock[0]
