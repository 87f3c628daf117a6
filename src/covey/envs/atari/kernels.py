"""Compiled loops from the emulator's screen to stacked frames.

Pictures here are planes, [channels, height, width], so that the inner loops run over plain rows.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    try:
        return numba.njit(cache=True)(function)  # type: ignore[no-any-return]
    except RuntimeError:  # no folder that Numba may cache in is writable
        return numba.njit(function)  # type: ignore[no-any-return]


@compiled
def _repeats_row_above(screen: Bytes, y: int) -> bool:
    """Most rows of an Atari screen do, and comparing is far cheaper than looking colours up."""
    if y == 0:
        return False
    row, above = screen[y], screen[y - 1]
    difference = np.uint8(0)
    for x in range(len(row)):
        difference |= row[x] ^ above[x]
    return bool(difference == 0)


@compiled
def all_known(screen: Bytes, known: NDArray[np.bool_]) -> bool:
    """Whether every palette index on the screen is marked in `known`."""
    for y in range(len(screen)):
        if not _repeats_row_above(screen, y):
            for index in screen[y]:
                if not known[index]:
                    return False
    return True


@compiled
def paint(earlier: Bytes, latest: Bytes, table: Bytes, planes: Bytes) -> None:
    """Colour two screens of palette indices as one: `table[channel, earlier, latest]`."""
    for y in range(len(latest)):
        repeats = _repeats_row_above(latest, y) and _repeats_row_above(earlier, y)
        for channel in range(len(planes)):
            row = planes[channel, y]
            if repeats:
                above = planes[channel, y - 1]
                for x in range(len(row)):
                    row[x] = above[x]
            else:
                for x in range(len(row)):
                    row[x] = table[channel, earlier[y, x], latest[y, x]]


@compiled
def luminance(rgb: Bytes) -> Bytes:
    """[height, width, 3] colours as one grey plane, by the weights of ITU-R BT.601."""
    height, width, _ = rgb.shape
    grey = np.empty((1, height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            weighted = 2989 * rgb[y, x, 0] + 5870 * rgb[y, x, 1] + 1140 * rgb[y, x, 2]
            grey[0, y, x] = (weighted + 5000) // 10000
    return grey


@compiled
def push_resized(
    planes: Bytes,
    rows: tuple[NDArray[np.uint32], NDArray[np.float32]],
    columns: tuple[NDArray[np.uint32], NDArray[np.float32]],
    stack: Bytes,
) -> None:
    """Drop the oldest frame of `stack`, [height, width, channels], and add `planes`, resized.

    `rows` and `columns` give each output line's source lines and their whole-number weights.
    """
    channels, source_height, source_width = planes.shape
    height, width, depth = stack.shape
    row_sources, row_weights = rows
    column_sources, column_weights = columns
    per_weight = 1.0 / (source_height * source_width)

    # Moving all bytes down by one frame shifts every pixel's history at once. What crosses from
    # one pixel to the next lands in the newest slots, which are then overwritten.
    flat = stack.reshape(-1)
    older, newer = flat[:-channels], flat[channels:]
    for i in range(len(older)):
        older[i] = newer[i]

    line = np.empty(source_width, np.float32)
    for channel in range(channels):
        for y in range(height):
            line[:] = 0
            for tap in range(row_sources.shape[1]):
                source, weight = planes[channel, row_sources[y, tap]], row_weights[y, tap]
                for x in range(source_width):
                    line[x] += weight * np.float32(source[x])
            for x in range(width):
                total = np.float32(0)
                for tap in range(column_sources.shape[1]):
                    total += column_weights[x, tap] * line[column_sources[x, tap]]
                stack[y, x, depth - channels + channel] = np.uint8(total * per_weight + 0.5)
