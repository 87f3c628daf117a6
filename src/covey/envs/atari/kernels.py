"""Compiled loops from the emulator's screen to stacked frames.

Pictures here are planes, [channels, height, width], so that the inner loops run over plain rows.
"""

import numpy as np
from numpy.typing import NDArray

from covey.jit import compiled
from covey.ops.pictures import LUMINANCE

Bytes = NDArray[np.uint8]


@compiled
def find_new_rows(screen: Bytes, known: NDArray[np.bool_], is_new: NDArray[np.bool_]) -> bool:
    """Mark the rows that differ from the one above, and say if all their colours are `known`.

    Few rows of an Atari screen do, and comparing is far cheaper than looking colours up.
    """
    words = screen.view(np.uint64)
    all_known = True
    for y in range(len(screen)):
        difference = np.uint64(y == 0)
        for x in range(words.shape[1]):
            difference |= words[y, x] ^ words[max(y - 1, 0), x]
        is_new[y] = difference != 0
        if is_new[y]:
            for x in range(screen.shape[1]):
                all_known &= known[screen[y, x]]
    return all_known


@compiled
def paint(
    earlier: Bytes, latest: Bytes, is_new: NDArray[np.bool_], table: Bytes, planes: Bytes
) -> None:
    """Colour two screens of palette indices as one: `table[channel, earlier, latest]`."""
    words = planes.view(np.uint64)
    for channel in range(len(planes)):
        for y in range(len(latest)):
            if is_new[y]:
                for x in range(latest.shape[1]):
                    planes[channel, y, x] = table[channel, earlier[y, x], latest[y, x]]
            else:
                for x in range(words.shape[2]):
                    words[channel, y, x] = words[channel, y - 1, x]


@compiled
def luminance(rgb: Bytes) -> Bytes:
    """[height, width, 3] colours as one grey plane."""
    (height, width, _), (red, green, blue) = rgb.shape, LUMINANCE
    grey = np.empty((1, height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            weighted = red * rgb[y, x, 0] + green * rgb[y, x, 1] + blue * rgb[y, x, 2]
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
                source, weight = row_sources[y, tap], row_weights[y, tap]
                for x in range(source_width):
                    line[x] += weight * np.float32(planes[channel, source, x])
            for x in range(width):
                total = np.float32(0)
                for tap in range(column_sources.shape[1]):
                    total += column_weights[x, tap] * line[column_sources[x, tap]]
                stack[y, x, depth - channels + channel] = np.uint8(total * per_weight + 0.5)
