"""The compiled loops. All buffers are flat, with channels last."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.kernels import compiled, inlined
from covey.kernels.lanes import ONE_BLOCK, WIDTH, as_exponents, at_least, at_most, load, store
from covey.kernels.products import Floats, Offsets

ACTIVATIONS = ("relu", "silu", "elu", "tanh")
SILU = 1
_SERIES = tuple(math.log(2) ** order / math.factorial(order) for order in range(6, -1, -1))
_ROUNDER = 1.5 * 2**23 + 127  # a sum with it is whole, and ends in the bits of a float's exponent


@compiled
def scale_rows(
    rows: NDArray[np.generic],
    centre: Floats,
    scale: Floats,
    clip: float,
    targets: Offsets,
    out: Floats,
) -> None:
    """Standardise each row of pixels into `out`. `centre` and `scale` have one image's rows."""
    limit = np.float32(clip)
    for row in range(len(rows)):
        own, target = row % len(centre), np.uint64(targets[row])
        for x in range(rows.shape[1]):
            scaled = (np.float32(rows[row, x]) - centre[own, x]) * scale[own, x]
            out[target + np.uint64(x)] = min(max(scaled, -limit), limit)


@compiled
def chain(gradient: Floats, slopes: Floats, pixels: Offsets, of_biases: Floats) -> None:
    """Take a gradient back through an activation, and add each pixel's to that of the biases."""
    for first in range(0, len(of_biases), WIDTH):
        total, block = load(of_biases, first, ONE_BLOCK), (first,)
        for pixel in pixels:
            lanes = load(gradient, pixel, block) * load(slopes, pixel, block)
            store(gradient, pixel, block, lanes)
            total += lanes
        store(of_biases, first, ONE_BLOCK, total)


@inlined
def _exp(x: Any) -> Any:
    """Of lanes, as 2 to a whole power times a series. It is flat beyond -20 and 20."""
    power = at_most(at_least(x, -20), 20) * (1 / math.log(2))
    rounded = power + _ROUNDER
    rest = power - (rounded - _ROUNDER)
    result = rest * _SERIES[0] + _SERIES[1]
    for coefficient in _SERIES[2:]:
        result = result * rest + coefficient
    return result * as_exponents(rounded)


@inlined
def _value_and_slope(x: Any, kind: int) -> tuple[Any, Any]:
    if kind == 0:
        return at_least(x, 0), x > 0
    if kind == SILU:
        gate = 1 / (1 + _exp(0 - x))
        return x * gate, gate * (1 + x - x * gate)
    if kind == 2:
        rise = _exp(at_most(x, 0))
        return at_least(x, 0) + (rise - 1), rise
    rise = _exp(x + x)
    value = (rise - 1) / (rise + 1)
    return value, 1 - value * value


@inlined
def slope_of(kept: Any, kind: int) -> Any:
    """From the activation's value. That does not tell SiLU's, so there the slope itself is kept."""
    if kind == 0:
        return kept > 0
    if kind == SILU:
        return kept
    return at_most(kept, 0) + 1 if kind == 2 else 1 - kept * kept


@inlined
def activate_blocks(
    values: Floats, slopes: Floats, kind: int, index: int, blocks: tuple[int, ...]
) -> None:
    """In place. `slopes` gets SiLU's, unless it is empty."""
    value, slope = _value_and_slope(load(values, index, blocks), kind)
    store(values, index, blocks, value)
    if kind == SILU and len(slopes):
        store(slopes, index, blocks, slope)


@compiled
def activate(values: Floats, kind: int) -> None:
    """Apply `ACTIVATIONS[kind]` in place. Each keeps zero at zero, and so padding as padding."""
    for i in range(0, len(values), WIDTH):
        store(values, i, ONE_BLOCK, _value_and_slope(load(values, i, ONE_BLOCK), kind)[0])


@compiled
def activate_again(sums: Floats, kind: int, values: Floats, slopes: Floats) -> None:
    for i in range(0, len(sums), WIDTH):
        value, slope = _value_and_slope(load(sums, i, ONE_BLOCK), kind)
        store(values, i, ONE_BLOCK, value)
        store(slopes, i, ONE_BLOCK, slope)


@compiled
def normalize_rows(rows: Floats, size: int, noise: float) -> None:
    """RMSNorm in place, on rows that hold `size` numbers and otherwise zeros."""
    for row in range(len(rows)):
        total = 0.0
        for x in range(rows.shape[1]):
            total += rows[row, x] * rows[row, x]
        scale = 1 / math.sqrt(total / size + noise)
        for x in range(rows.shape[1]):
            rows[row, x] *= scale


@compiled
def draw(
    logits: Floats, legal: NDArray[np.bool_], noise: NDArray[np.float64]
) -> tuple[NDArray[np.int64], Floats]:
    """Each row's largest legal logit after `noise`, and its log-probability."""
    rows, options = logits.shape
    actions, log_probs = np.empty(rows, np.int64), np.empty(rows, np.float32)
    for row in range(rows):
        best, peak, total, actions[row] = -np.inf, np.float32(-np.inf), np.float32(0), 0
        for option in range(options):
            if legal[row, option]:
                peak = max(peak, logits[row, option])
                noisy = logits[row, option] + noise[row, option]
                if noisy > best:
                    best, actions[row] = noisy, option
        for option in range(options):
            if legal[row, option]:
                total += math.exp(logits[row, option] - peak)
        log_probs[row] = logits[row, actions[row]] - peak - math.log(total)
    return actions, log_probs
