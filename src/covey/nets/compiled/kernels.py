"""The compiled loops. All buffers are flat, with channels last."""

import numpy as np
from numpy.typing import NDArray

from covey.jit import compiled
from covey.nets.compiled.lanes import WIDTH, add_product, load, store

Floats = NDArray[np.float32]
Offsets = NDArray[np.uint32]

TILE = 4
"""Outputs computed together, so that each load of weights serves that many."""

ACTIVATIONS = ("relu", "silu", "elu", "tanh")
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
def multiply_patches(
    inputs: Floats,
    corners: Offsets,
    patch: Offsets,
    weights: Floats,
    biases: Floats,
    targets: Offsets,
    out: Floats,
) -> None:
    """A convolution or a dense layer: `out[target:] = inputs[corner + patch] @ weights + biases`.

    `weights` is laid out as [outputs / WIDTH, len(patch), WIDTH], and `corners` and `targets` come
    in whole tiles.
    """
    for first in range(0, len(biases), WIDTH):
        for i in range(0, len(corners), TILE):
            a, b, c, d = corners[i], corners[i + 1], corners[i + 2], corners[i + 3]
            sum_a = sum_b = sum_c = sum_d = load(biases, first)
            for k in range(len(patch)):
                column, offset = load(weights, first * len(patch) + k * WIDTH), patch[k]
                sum_a = add_product(sum_a, column, inputs[a + offset])
                sum_b = add_product(sum_b, column, inputs[b + offset])
                sum_c = add_product(sum_c, column, inputs[c + offset])
                sum_d = add_product(sum_d, column, inputs[d + offset])
            store(out, np.int64(targets[i]) + first, sum_a)
            store(out, np.int64(targets[i + 1]) + first, sum_b)
            store(out, np.int64(targets[i + 2]) + first, sum_c)
            store(out, np.int64(targets[i + 3]) + first, sum_d)


@compiled
def _exp(x: np.float32) -> np.float32:
    """Good to 1e-5 between -20 and 20, and flat beyond. Unlike libm's, it vectorises."""
    x = min(max(x, np.float32(-20)), np.float32(20)) * np.float32(1 / 32)
    result = _ONE
    for order in range(7, 0, -1):
        result = _ONE + result * x * np.float32(1 / order)
    for _ in range(5):
        result *= result
    return result


@compiled
def activate(values: Floats, kind: int) -> None:
    """Apply `ACTIVATIONS[kind]` in place. Each keeps zero at zero, and so padding as padding."""
    if kind == 0:
        for i in range(len(values)):
            values[i] = max(values[i], _ZERO)
    elif kind == 1:
        for i in range(len(values)):
            values[i] /= _ONE + _exp(-values[i])
    elif kind == 2:
        for i in range(len(values)):
            values[i] = max(values[i], _ZERO) + (_exp(min(values[i], _ZERO)) - _ONE)
    else:
        for i in range(len(values)):
            rise = _exp(values[i] + values[i])
            values[i] = (rise - _ONE) / (rise + _ONE)
