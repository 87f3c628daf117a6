"""Matrix products for sizes at which PyTorch's overhead outweighs the arithmetic."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.kernels import compiled
from covey.kernels.lanes import BLOCK_FITS_A_REGISTER, WIDTH, load, store, take, zeros

Floats = NDArray[np.float32]
Offsets = NDArray[np.uint32]

NOTHING = np.zeros(0, np.float32)

_TILE = 6  # rows at a time: their sums fill 12 of AVX2's 16 registers


def aligned_zeros(size: int) -> Floats:
    """They start a cache line, so that no load of `WIDTH` of them straddles two."""
    spare = np.zeros(size + WIDTH, np.float32)
    first = -(spare.ctypes.data // 4) % WIDTH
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
    convolution and both of its gradients are such products. `biases` lie like a row of `c`.
    """
    # Two blocks at a time share each entry of `a` that they load, given registers for their sums.
    paired = len(b_blocks) // 2 * 2 if BLOCK_FITS_A_REGISTER else 0
    matrices = (a, a_rows, a_columns, b, b_rows, b_blocks, c, c_rows, c_blocks, biases)
    if BLOCK_FITS_A_REGISTER:
        _multiply(matrices, 0, paired, (0, 1))
    _multiply(matrices, paired, len(b_blocks), (0,))


@compiled
def _multiply(matrices: tuple[Any, ...], begin: int, end: int, together: tuple[int, ...]) -> None:
    """For the blocks from `begin` to `end`. Each length of `together` is compiled apart."""
    a, a_rows, a_columns, b, b_rows, b_blocks, c, c_rows, c_blocks, biases = matrices
    last = len(a_rows) - 1
    for first in range(0, len(a_rows) if begin < end else 0, _TILE):
        r0, r1, r2 = a_rows[first], a_rows[min(first + 1, last)], a_rows[min(first + 2, last)]
        r3, r4 = a_rows[min(first + 3, last)], a_rows[min(first + 4, last)]
        r5 = a_rows[min(first + 5, last)]
        for block in range(begin, end, len(together)):
            in_b, in_c = take(b_blocks, block, together), take(c_blocks, block, together)
            s0 = s1 = s2 = s3 = s4 = s5 = load(biases, 0, in_c) if len(biases) else zeros(in_c)
            for k in range(len(a_columns)):
                lanes, column = load(b, b_rows[k], in_b), a_columns[k]
                s0 += lanes * a[r0 + column]
                s1 += lanes * a[r1 + column]
                s2 += lanes * a[r2 + column]
                s3 += lanes * a[r3 + column]
                s4 += lanes * a[r4 + column]
                s5 += lanes * a[r5 + column]
            for row, total in enumerate((s0, s1, s2, s3, s4, s5)):
                if first + row <= last:
                    place = c_rows[first + row]
                    store(c, place, in_c, total if len(biases) else total + load(c, place, in_c))


def every(step: int, end: int) -> Offsets:
    return np.arange(0, end, step).astype(np.uint32)
