"""The compiled loops. All buffers are flat, with channels last."""

import math

import numpy as np
from numpy.typing import NDArray

from covey.jit import compiled
from covey.nets.compiled.lanes import WIDTH, add_product, load, spread, store

Floats = NDArray[np.float32]
Offsets = NDArray[np.uint32]

ACTIVATIONS = ("relu", "silu", "elu", "tanh")
_TILE = 6  # rows at a time: their sums fill 12 of AVX2's 16 registers
_SERIES = tuple(np.float32(1 / math.factorial(order)) for order in range(7, -1, -1))
_ZERO, _ONE = np.float32(0), np.float32(1)


@compiled
def scale_rows(
    rows: NDArray[np.generic],
    centre: Floats,
    scale: Floats,
    clip: float,
    targets: Offsets,
    out: Floats,
) -> None:
    """Standardise each row of pixels into `out`. `centre` and `scale` have one picture's rows."""
    limit = np.float32(clip)
    for row in range(len(rows)):
        own, target = row % len(centre), np.uint64(targets[row])
        for x in range(rows.shape[1]):
            scaled = (np.float32(rows[row, x]) - centre[own, x]) * scale[own, x]
            out[target + np.uint64(x)] = min(max(scaled, -limit), limit)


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
def chain(gradient: Floats, slopes: Floats, pixels: Offsets, of_biases: Floats) -> None:
    """Take a gradient back through an activation, and add each pixel's to that of the biases."""
    zero, one = spread(_ZERO), spread(_ONE)
    for first in range(0, len(of_biases), WIDTH):
        total = load(of_biases, first)
        for pixel in pixels:
            lanes = add_product(zero, load(gradient, pixel + first), load(slopes, pixel + first))
            store(gradient, pixel + first, lanes)
            total = add_product(total, lanes, one)
        store(of_biases, first, total)


@compiled
def _exp(x: np.float32) -> np.float32:
    """Good to 1e-5 between -20 and 20, and flat beyond. Unlike libm's, it vectorises."""
    x = min(max(x, np.float32(-20)), np.float32(20)) * np.float32(1 / 32)
    result = _ZERO
    for coefficient in _SERIES:
        result = result * x + coefficient
    for _ in range(5):
        result *= result
    return result


@compiled
def _value_and_slope(x: np.float32, kind: int) -> tuple[np.float32, np.float32]:
    if kind == 0:
        return max(x, _ZERO), np.float32(x > 0)
    if kind == 1:
        gate = _ONE / (_ONE + _exp(-x))
        return x * gate, gate * (_ONE + x - x * gate)
    if kind == 2:
        rise = _exp(min(x, _ZERO))
        return max(x, _ZERO) + (rise - _ONE), rise
    rise = _exp(x + x)
    value = (rise - _ONE) / (rise + _ONE)
    return value, _ONE - value * value


@compiled
def activate(values: Floats, kind: int) -> None:
    """Apply `ACTIVATIONS[kind]` in place. Each keeps zero at zero, and so padding as padding."""
    for i in range(len(values)):
        values[i] = _value_and_slope(values[i], kind)[0]


@compiled
def activate_again(sums: Floats, kind: int, values: Floats, slopes: Floats) -> None:
    for i in range(len(sums)):
        values[i], slopes[i] = _value_and_slope(sums[i], kind)
