"""Dense layers, forward and backward.

A batch lies in panels, [panels, features, PANEL], with its samples along the vector lanes. So a
layer may have any width, and its weights and their gradient stay where PyTorch has them.
"""

import numpy as np

from covey.kernels import compiled, inner
from covey.kernels.lanes import (
    BLOCK_FITS_A_REGISTER,
    ONE_BLOCK,
    WIDTH,
    add_outer,
    add_totals,
    load,
    load_apart,
    spaced,
    store,
    store_tile,
    take,
    totals,
    zero_tile,
    zeros,
)
from covey.kernels.layers import SILU, activate_blocks, slope_of
from covey.kernels.products import Floats

PANEL = 2 * WIDTH
LINEAR = -1
"""In place of an activation."""

_HALVES = (0, WIDTH)
# Tiles of sums that fill half of the registers.
_ROWS = (0,) * (8 if BLOCK_FITS_A_REGISTER else 2)
_SIDE = (0,) * (4 if BLOCK_FITS_A_REGISTER else 2)
_SPAN = 8 * PANEL  # samples that a weight's gradient sums at a time, which stay in the cache


@inner
def multiply_panel(
    a: Floats,
    shape: tuple[int, int],
    steps: tuple[int, int],
    b: Floats,
    c: Floats,
    places: tuple[int, int, int],
    biases: Floats,
) -> None:
    """`c = a @ b`, plus any bias of each row, for PANEL columns. All three are flat.

    `a` has that shape, and those steps between rows and between columns. `places` has where `b`
    and `c` begin, and the step between their rows.
    """
    (rows, depth), (in_b, in_c, step) = shape, places
    ones = zeros(ONE_BLOCK) + 1
    for first in range(0, rows, len(_ROWS)):  # the last row fills out the last tile
        tile, in_a = zero_tile(_ROWS, _HALVES), spaced(first, rows - 1, steps[0], _ROWS)
        if len(biases):
            tile = add_outer(tile, take(biases, 0, spaced(first, rows - 1, 1, _ROWS)), (ones, ones))
        for k in range(depth):
            lanes = load_apart(b, in_b + k * step, _HALVES)
            tile = add_outer(tile, take(a, k * steps[1], in_a), lanes)
        store_tile(c, in_c, spaced(first, rows - 1, step, _ROWS), _HALVES, tile)


@compiled
def forward(
    weight: Floats, bias: Floats, kind: int, inputs: Floats, outputs: Floats, slopes: Floats
) -> None:
    """The activation is `ACTIVATIONS[kind]`. Only SiLU needs `slopes`, and only to learn."""
    units = len(bias)
    features = len(weight) // units
    for panel in range(len(outputs) // (units * PANEL)):
        first, last = panel * units * PANEL, (panel + 1) * units * PANEL
        places = (panel * features * PANEL, first, PANEL)
        multiply_panel(weight, (units, features), (features, 1), inputs, outputs, places, bias)
        for i in range(first, first if kind == LINEAR else last, PANEL):
            activate_blocks(outputs, slopes, kind, i, _HALVES)


@compiled
def backward(
    weight: Floats,
    units: int,
    kind: int,
    seen: tuple[Floats, Floats, Floats],
    gradient: Floats,
    wanted: tuple[Floats, Floats, Floats],
) -> None:
    """From the outputs' `gradient`, which is spent, to those of the inputs, weight and bias.

    `seen` has the inputs, outputs and slopes of `forward`. Of `wanted`, an empty array is left out.
    """
    (inputs, outputs, slopes), (of_inputs, of_weight, of_bias) = seen, wanted
    features, panels = len(weight) // units, len(gradient) // (units * PANEL)
    kept = slopes if kind == SILU else outputs
    for panel in range(panels):
        first = panel * units * PANEL
        for i in range(first, first + units * PANEL * (kind != LINEAR), WIDTH):
            slope = slope_of(load(kept, i, ONE_BLOCK), kind)
            store(gradient, i, ONE_BLOCK, load(gradient, i, ONE_BLOCK) * slope)
        if len(of_inputs):
            places = (first, panel * features * PANEL, PANEL)
            shape, steps = (features, units), (1, features)
            multiply_panel(weight, shape, steps, gradient, of_inputs, places, slopes[:0])

    for i in range(len(of_weight)):
        of_weight[i] = 0
    for unit in range(len(of_bias)):
        sums = zeros(ONE_BLOCK)
        for i in range(unit * PANEL, len(gradient), units * PANEL):
            sums += load(gradient, i, ONE_BLOCK) + load(gradient, i + WIDTH, ONE_BLOCK)
        of_bias[unit] = totals((sums,))[0]
    for begin in range(0, panels * (len(of_weight) > 0), _SPAN // PANEL):
        for unit in range(0, units, len(_SIDE)):
            in_gradient = spaced(unit, units - 1, PANEL, _SIDE)
            for feature in range(0, features, len(_SIDE)):
                tile = zero_tile(_SIDE, _SIDE)
                in_inputs = spaced(feature, features - 1, PANEL, _SIDE)
                for panel in range(begin, min(panels, begin + _SPAN // PANEL)):
                    for half in _HALVES:
                        ours = load_apart(gradient, panel * units * PANEL + half, in_gradient)
                        theirs = load_apart(inputs, panel * features * PANEL + half, in_inputs)
                        tile = add_outer(tile, ours, theirs)
                if unit + len(_SIDE) <= units and feature + len(_SIDE) <= features:
                    add_totals(of_weight, feature, spaced(unit, units, features, _SIDE), tile)
                    continue
                for n, total in enumerate(totals(tile)):
                    row, column = unit + n // len(_SIDE), feature + n % len(_SIDE)
                    if row < units and column < features:
                        of_weight[np.uint64(row * features + column)] += total


@compiled
def to_panels(rows: Floats, panels: Floats) -> None:
    """[N, features] into flat panels. Any samples past N are zeros."""
    count, features = rows.shape
    for panel in range(len(panels) // (features * PANEL)):
        for feature in range(features):
            place = np.uint64((panel * features + feature) * PANEL)
            for lane in range(PANEL):
                row = panel * PANEL + lane
                panels[place + np.uint64(lane)] = (
                    rows[np.uint64(row), feature] if row < count else 0
                )


@compiled
def from_panels(panels: Floats, rows: Floats) -> None:
    count, features = rows.shape
    for row in range(count):
        place = np.uint64(row // PANEL * features * PANEL + row % PANEL)
        for feature in range(features):
            rows[row, feature] = panels[place + np.uint64(feature * PANEL)]


@compiled
def standardize(rows: Floats, centre: Floats, scale: Floats, clip: float, out: Floats) -> None:
    limit = np.float32(clip)
    for row in range(len(rows)):
        for x in range(len(centre)):
            out[row, x] = min(max((rows[row, x] - centre[x]) * scale[x], -limit), limit)
