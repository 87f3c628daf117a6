"""The optimiser's steps. `optim/rules.py` has their references, and tells of their races."""

import math
from typing import Any

import numpy as np

from covey.kernels import compiled, inner
from covey.kernels.dense import PANEL, multiply_panel
from covey.kernels.lanes import ONE_BLOCK, WIDTH, load, totals, zeros
from covey.kernels.products import Floats

_LEAST = np.float32(1e-30)  # averages that fade below it would soon be denormal, and slow


@inner
def _squared_norm(values: Floats) -> float:
    whole, sums = len(values) - len(values) % WIDTH, zeros(ONE_BLOCK)
    for i in range(0, whole, WIDTH):
        sums += load(values, i, ONE_BLOCK) * load(values, i, ONE_BLOCK)
    total: float = totals((sums,))[0]
    for i in range(whole, len(values)):
        total += values[i] * values[i]
    return total


@compiled
def step(optimizer: tuple[Any, ...], lr: float) -> float:
    """Clip the gradient and apply it, unless its norm, which this returns, is not finite.

    `optimizer` is from `CompiledRules.arguments`.
    """
    arrays, count, matrices, settings = optimizer
    weights, gradient, gains, mean, square, velocity, usual, update, spare = arrays
    of_adam, (ratio, momentum, decay, usual_decay), terms, rounds, longest = settings
    norm, split = math.sqrt(_squared_norm(gradient)), len(velocity)
    if not norm < math.inf:
        return norm
    shrink, updates = min(1.0, longest / norm), count[0] + 1
    count[0] = updates
    _adam(
        weights[split:], gradient[split:], mean, square, gains[split:], shrink, lr, updates, of_adam
    )

    for i in range(split):
        slope = gradient[i] * np.float32(shrink)
        speed = slope + np.float32(momentum) * velocity[i]
        velocity[i] = speed if abs(speed) > _LEAST else np.float32(0)
        update[i] = slope + np.float32(momentum) * speed
    rate = lr * ratio
    if len(usual):
        length = _squared_norm(update)
        mean_square = usual[0] + (1 - usual_decay) * (length - usual[0])
        weight = usual[1] + (1 - usual_decay) * (1 - usual[1])
        usual[0], usual[1] = mean_square, weight
        if length * weight < mean_square:
            rate *= math.sqrt(length * weight / mean_square)
    first = first_spare = 0
    for i in range(len(matrices)):
        rows, last, last_spare = matrices[i, 0], matrices[i, 1], matrices[i, 2]
        own = spare[first_spare:last_spare]
        _orthogonal_step(
            weights[first:last], update[first:last], rows, own, terms, rounds, rate, decay
        )
        first, first_spare = last, last_spare
    return norm


@inner
def _adam(
    weights: Floats,
    gradient: Floats,
    mean: Floats,
    square: Floats,
    gains: Floats,
    shrink: float,
    lr: float,
    updates: int,
    settings: tuple[float, ...],
) -> None:
    """`gains` multiply each step. `settings` are the betas, epsilon and the longest step."""
    mean_decay, square_decay, eps, longest = settings
    of_mean, of_square = np.float32(1 - mean_decay), np.float32(1 - square_decay)
    mean_gain = np.float32(1 / (1 - math.pow(mean_decay, updates)))
    square_gain = np.float32(1 / (1 - math.pow(square_decay, updates)))
    for i in range(len(weights)):
        slope = gradient[i] * np.float32(shrink)
        first = mean[i] + of_mean * (slope - mean[i])
        second = square[i] + of_square * (slope * slope - square[i])
        mean[i] = first if abs(first) > _LEAST else np.float32(0)
        square[i] = second if second > _LEAST else np.float32(0)
        step = first * mean_gain / (math.sqrt(second * square_gain) + np.float32(eps))
        step = min(max(step, -np.float32(longest)), np.float32(longest))
        weights[i] -= np.float32(lr) * gains[i] * step


@inner
def _product(
    a: Floats, shape: tuple[int, int], steps: tuple[int, int], b: Floats, c: Floats, width: int
) -> None:
    """Rows of `b` and `c` are `width` apart."""
    for first in range(0, width - WIDTH, PANEL):
        multiply_panel(a, shape, steps, b, c, (first, first, width), a[:0])


@inner
def _orthogonal_step(
    weights: Floats,
    update: Floats,
    rows: int,
    spare: Floats,
    terms: tuple[float, float, float],
    rounds: int,
    rate: float,
    decay: float,
) -> None:
    """Move a matrix by its `update`, made orthogonal."""
    columns = len(weights) // rows
    is_tall = rows >= columns
    long, short = (rows, columns) if is_tall else (columns, rows)
    down, across = (columns, 1) if is_tall else (1, columns)
    size = len(spare) // 5
    tall, other, gram = spare[:size], spare[size : 2 * size], spare[2 * size : 3 * size]
    factor, total = spare[3 * size : 4 * size], spare[4 * size :]
    width, scale = len(tall) // long, np.float32(1 / max(math.sqrt(_squared_norm(update)), 1e-20))
    for row in range(long):
        for column in range(short):
            tall[np.uint64(row * width + column)] = (
                scale * update[np.uint64(row * down + column * across)]
            )

    square, plain = (short, short), (width, 1)
    # For a long matrix it is quicker to gather the rounds' factors, and apply them at once.
    gathers = 2 * long > 3 * short
    for done in range(rounds):
        if not (gathers and done):
            _product(tall, (short, long), (1, width), tall, gram, width)
        _product(gram, square, plain, gram, factor, width)
        for i in range(short * width):
            factor[i] = np.float32(terms[2]) * factor[i] + np.float32(terms[1]) * gram[i]
        for i in range(short):
            factor[i * (width + 1)] += terms[0]
        if not gathers:
            _product(tall, (long, short), plain, factor, other, width)
            tall, other = other, tall
            continue
        if done < rounds - 1:
            _product(factor, square, plain, gram, other, width)
            _product(other, square, plain, factor, gram, width)
        if done:
            _product(factor, square, plain, total, other, width)
            total, other = other, total
        else:
            total, factor = factor, total
    if gathers:
        _product(tall, (long, short), plain, total, other, width)
        tall = other

    down, across = (width, 1) if is_tall else (1, width)
    for row in range(rows):
        for column in range(columns):
            place = np.uint64(row * columns + column)
            step = (
                tall[np.uint64(row * down + column * across)] + np.float32(decay) * weights[place]
            )
            weights[place] -= np.float32(rate) * step


def spare_size(rows: int, columns: int) -> int:
    """Rows are whole panels, and a block more so that they spread over the cache's sets."""
    short, long = sorted((rows, columns))
    return 5 * long * (short + -short % PANEL + WIDTH)
