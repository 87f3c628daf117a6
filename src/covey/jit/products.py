"""Matrix products for sizes at which PyTorch's overhead outweighs the arithmetic."""

import numpy as np
from numpy.typing import NDArray

from covey.jit import compiled
from covey.jit.lanes import WIDTH, add_product, load, spread, store

Floats = NDArray[np.float32]
Offsets = NDArray[np.uint32]

_TILE = 6  # rows at a time: their sums fill 12 of AVX2's 16 registers
_ZERO, _ONE = np.float32(0), np.float32(1)


@compiled
def aligned_zeros(size: int) -> Floats:
    """They start a cache line, so that no load of `WIDTH` of them straddles two."""
    spare = np.zeros(size + WIDTH, np.float32)
    first = -np.int64(spare.ctypes.data // 4) % WIDTH
    return spare[first : first + size]


@compiled
def multiply(
    a: Floats,
    a_rows: Offsets,
    a_columns: Offsets,
    b: Floats,
    b_rows: Offsets,
    b_blocks: Offsets,
    c: Floats,
    c_rows: Offsets,
    c_blocks: Offsets,
    biases: Floats,
) -> None:
    """`c = a @ b + biases`, or with no biases `c += a @ b`, for matrices that lie scattered.

    An entry is at its row's offset plus its column's. A block is `WIDTH` adjacent columns. A
    convolution and both of its gradients are such products.
    """
    last, one = len(a_rows) - 1, spread(_ONE)
    for first in range(0, len(a_rows), _TILE):
        r0, r1, r2 = a_rows[first], a_rows[min(first + 1, last)], a_rows[min(first + 2, last)]
        r3, r4 = a_rows[min(first + 3, last)], a_rows[min(first + 4, last)]
        r5 = a_rows[min(first + 5, last)]
        for block in range(len(b_blocks)):
            start = load(biases, block * WIDTH) if len(biases) else spread(_ZERO)
            s0 = s1 = s2 = s3 = s4 = s5 = start
            b_block = np.int64(b_blocks[block])
            for k in range(len(a_columns)):
                lanes, column = load(b, b_block + b_rows[k]), a_columns[k]
                s0 = add_product(s0, lanes, spread(a[r0 + column]))
                s1 = add_product(s1, lanes, spread(a[r1 + column]))
                s2 = add_product(s2, lanes, spread(a[r2 + column]))
                s3 = add_product(s3, lanes, spread(a[r3 + column]))
                s4 = add_product(s4, lanes, spread(a[r4 + column]))
                s5 = add_product(s5, lanes, spread(a[r5 + column]))
            for row, total in enumerate((s0, s1, s2, s3, s4, s5)):
                if first + row <= last:
                    place = np.int64(c_rows[first + row]) + c_blocks[block]
                    store(
                        c, place, total if len(biases) else add_product(total, load(c, place), one)
                    )


@compiled
def product(a: Floats, b: Floats) -> Floats:
    """`a @ b` for plain matrices, where `b` has a multiple of `WIDTH` columns."""
    c, blocks = aligned_zeros(len(a) * b.shape[1]), every(WIDTH, b.shape[1])
    a_rows, a_columns = every(len(b), a.size), every(1, len(b))
    b_rows, c_rows = every(b.shape[1], b.size), every(b.shape[1], len(c))
    multiply(a.ravel(), a_rows, a_columns, b.ravel(), b_rows, blocks, c, c_rows, blocks, c[:0])
    return c.reshape(len(a), b.shape[1])


@compiled
def every(step: int, end: int) -> Offsets:
    return np.arange(0, end, step).astype(np.uint32)
