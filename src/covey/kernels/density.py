"""Density models of frames, and the pseudo-counts that they imply (Bellemare et al. 2016).

Both kernels learn from [N, height, width] frames in order. For each they return the prediction
gain, log(ρ' / ρ), and log ρ', where ρ is the frame's probability before learning from it and ρ'
after. Each pixel has a model of its own, so a kernel takes all the frames through one pixel's
while that is in the cache.

Under Hogwild other workers write the counts meanwhile. Each is read once, so that their writes
cannot pass for our gain.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from covey.kernels import compiled

Doubles: TypeAlias = NDArray[np.float64]

_SAFE_PRODUCT = 16  # this many pixels' probabilities cannot underflow, and a log is slow


@compiled
def learn_cts(
    frames: NDArray[np.uint8], counts: NDArray[np.int32], weights: Doubles
) -> tuple[Doubles, Doubles]:
    """Context tree switching (Veness et al. 2012), with a tree for each pixel.

    `counts` is [pixels, nodes, levels] and `weights` is [pixels, inner nodes]. Node i's child for
    the context v is levels * i + 1 + v. From the root down, the contexts are the pixels to the
    left, above, above left and above right.
    """
    size, height, width = frames.shape
    levels = counts.shape[2]
    prior = 1 / levels
    padded = np.zeros((height + 1, width + 2, size), np.uint8)
    padded[1:, 1:-1] = frames.transpose(1, 2, 0)
    products, logs = np.ones((2, size)), np.zeros((2, size))
    for pixel in range(height * width):
        y, x = divmod(pixel, width)
        tree, switches = counts[pixel], weights[pixel]
        for i in range(size):
            symbol = padded[y + 1, x + 1, i]
            first = 1 + int(padded[y + 1, x, i])
            second = levels * first + 1 + padded[y, x + 1, i]
            third = levels * second + 1 + padded[y, x, i]
            leaf = levels * third + 1 + padded[y, x + 2, i]

            root_before, root_after, total = _count(tree, 0, symbol, prior)
            rate = 1 / (total + 2)
            before, after, _ = _count(tree, leaf, symbol, prior)
            for node in (third, second, first):
                own_before, own_after, _ = _count(tree, node, symbol, prior)
                before, after = _switch(switches, node, rate, own_before, own_after, before, after)
            before, after = _switch(switches, 0, rate, root_before, root_after, before, after)
            products[0, i] *= before
            products[1, i] *= after
        if pixel % _SAFE_PRODUCT == 0:
            _move_to_logs(products, logs)
    _move_to_logs(products, logs)
    return logs[1] - logs[0], logs[1]


@compiled
def learn_pixel_counts(
    frames: NDArray[np.uint8], counts: NDArray[np.int32]
) -> tuple[Doubles, Doubles]:
    """Each pixel's levels are counted with no context: CTS with only its roots."""
    pixels = frames.reshape(len(frames), -1)
    products, logs = np.ones((2, len(frames))), np.zeros((2, len(frames)))
    for pixel in range(pixels.shape[1]):
        tree = counts[pixel]
        for i in range(len(frames)):
            before, after, _ = _count(tree, 0, pixels[i, pixel], 1 / counts.shape[2])
            products[0, i] *= before
            products[1, i] *= after
        if pixel % _SAFE_PRODUCT == 0:
            _move_to_logs(products, logs)
    _move_to_logs(products, logs)
    return logs[1] - logs[0], logs[1]


@compiled
def _count(
    tree: NDArray[np.int32], node: int, symbol: int, prior: float
) -> tuple[float, float, int]:
    """Count a symbol. Returns its estimate before and after, and the node's earlier total."""
    own = total = 0
    for level in range(tree.shape[1]):
        count = tree[node, level]
        total += count
        own = count if level == symbol else own
    tree[node, symbol] = own + 1
    shared = 1 / ((total + 1.0) * (total + 2.0))  # one division for the two
    return (own + prior) * (total + 2) * shared, (own + prior + 1) * (total + 1) * shared, total


@compiled
def _switch(
    weights: Doubles,
    node: int,
    rate: float,
    own_before: float,
    own_after: float,
    below_before: float,
    below_after: float,
) -> tuple[float, float]:
    """Mix a node's estimates with its child's, and move its weight towards the better one.

    Both mixtures use the old weight. Switching never settles, so its part of a gain would not fade.
    """
    weight = weights[node]
    before = weight * own_before + (1 - weight) * below_before
    posterior = weight * own_before / before
    weights[node] = (1 - rate) * posterior + rate * (1 - posterior)
    return before, weight * own_after + (1 - weight) * below_after


@compiled
def _move_to_logs(products: Doubles, logs: Doubles) -> None:
    for when in range(2):
        for i in range(products.shape[1]):
            logs[when, i] += np.log(products[when, i])
            products[when, i] = 1
