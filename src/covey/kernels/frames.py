"""Compiled loops from the emulator's screen to stacked frames.

Images here are planes, [channels, height, width], so that the inner loops run over plain rows.
"""

import numpy as np
from numpy.typing import NDArray

from covey.kernels import compiled
from covey.ops.images import HALF, LUMINANCE

Bytes = NDArray[np.uint8]
Changes = NDArray[np.uint32]
"""For each row of the screen, a bit for each run of 8 pixels."""
Taps = tuple[NDArray[np.uint32], NDArray[np.float32]]
"""For each line of a resized image, its source lines and their whole-number weights."""


@compiled
def note_changes(screen: Bytes, last: Bytes, known: NDArray[np.bool_], changed: Changes) -> bool:
    """Copy `screen` to `last`, mark where they differ, and say if the colours there are `known`.

    Most pixels are as they were a step ago, and comparing is far cheaper than colouring them.
    """
    runs, last_runs = screen.view(np.uint64), last.view(np.uint64)
    all_known = True
    for y in range(len(screen)):
        difference = np.uint64(0)
        for run in range(runs.shape[1]):
            difference |= runs[y, run] ^ last_runs[y, run]
        for run in range(runs.shape[1] if difference else 0):
            if runs[y, run] != last_runs[y, run]:
                last_runs[y, run] = runs[y, run]
                changed[y] |= 1 << run
                for x in range(8 * run, 8 * run + 8):
                    all_known &= known[screen[y, x]]
    return all_known


@compiled
def paint(earlier: Bytes, latest: Bytes, changed: Changes, table: Bytes, planes: Bytes) -> None:
    """Colour two screens of palette indices as one: `table[channel, earlier, latest]`."""
    for y in range(len(latest)):
        for run in range(latest.shape[1] // 8 if changed[y] else 0):
            for channel in range(len(planes) * (changed[y] >> run & 1)):
                for x in range(8 * run, 8 * run + 8):
                    planes[channel, y, x] = table[channel, earlier[y, x], latest[y, x]]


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
def resize(
    planes: Bytes, changed: Changes, rows: Taps, columns: Taps, area: float, frame: Bytes
) -> None:
    """Redo the lines of `frame`, [height, width, channels], that lie over `changed` rows.

    `area` is the sum of one pixel's weights.
    """
    (row_sources, row_weights), (column_sources, column_weights) = rows, columns
    per_weight = 1.0 / area
    line = np.empty(planes.shape[2], np.float32)
    for y in range(len(frame)):
        is_stale = False
        for source in row_sources[y]:
            is_stale |= changed[source] != 0
        for channel in range(len(planes) * is_stale):
            line[:] = 0
            for tap in range(row_sources.shape[1]):
                source, weight = row_sources[y, tap], row_weights[y, tap]
                for x in range(len(line)):
                    line[x] += weight * np.float32(planes[channel, source, x])
            for x in range(frame.shape[1]):
                total = np.float32(0)
                for tap in range(column_sources.shape[1]):
                    total += column_weights[x, tap] * line[column_sources[x, tap]]
                frame[y, x, channel] = np.uint8(total * per_weight + HALF)


@compiled
def push(frame: Bytes, stack: Bytes) -> None:
    """Drop the oldest frame of `stack`, [height, width, channels], and add this one."""
    channels, depth = frame.shape[2], stack.shape[2]
    # Moving all bytes down by one frame shifts every pixel's history at once. What crosses from
    # one pixel to the next lands in the newest slots, which are then overwritten.
    flat, pixels = stack.reshape(-1), frame.reshape(-1, channels)
    older, newer = flat[:-channels], flat[channels:]
    for i in range(len(older)):
        older[i] = newer[i]
    slots = stack.reshape(-1, depth)
    for channel in range(channels):
        for i in range(len(pixels)):
            slots[i, depth - channels + channel] = pixels[i, channel]
