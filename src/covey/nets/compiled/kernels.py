"""The compiled loops. All buffers are flat, with channels last."""

import math

import numpy as np
from numpy.typing import NDArray

from covey.jit import compiled, inlined
from covey.jit.lanes import WIDTH, add_product, load, spread, store
from covey.jit.products import Floats, Offsets

ACTIVATIONS = ("relu", "silu", "elu", "tanh")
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


@inlined
def _exp(x: np.float32) -> np.float32:
    """Good to 1e-5 between -20 and 20, and flat beyond. Unlike libm's, it vectorises."""
    x = min(max(x, np.float32(-20)), np.float32(20)) * np.float32(1 / 32)
    result = _ZERO
    for coefficient in _SERIES:
        result = result * x + coefficient
    for _ in range(5):
        result *= result
    return result


@inlined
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


@compiled
def draw(
    logits: Floats, legal: NDArray[np.bool_] | None, noise: NDArray[np.float64] | None
) -> tuple[NDArray[np.int64], Floats]:
    """Each row's largest legal logit after `noise`, and its log-probability."""
    rows, options = logits.shape
    actions, log_probs = np.zeros(rows, np.int64), np.zeros(rows, np.float32)
    for row in range(rows):
        best = peak = -np.inf
        for option in range(options):
            if legal is None or legal[row, option]:
                logit = logits[row, option]
                noisy = logit if noise is None else logit + noise[row, option]
                peak = max(peak, logit)
                if noisy > best:
                    best, actions[row] = noisy, option
        total = 0.0
        for option in range(options):
            if legal is None or legal[row, option]:
                total += math.exp(logits[row, option] - peak)
        log_probs[row] = logits[row, actions[row]] - peak - math.log(total)
    return actions, log_probs
