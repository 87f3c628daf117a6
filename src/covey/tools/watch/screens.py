"""Where frames go: a window, an MP4 or a GIF."""

import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from covey.errors import InputError
from covey.storage.files import replacing

Screen: TypeAlias = Callable[[Image.Image], None]

_FASTEST_GIF = 50  # frames a second; browsers slow a faster one to 10


class Closed(Exception):
    """The user has closed the window."""


@contextmanager
def open_window(fps: float) -> Iterator[Screen]:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    try:
        pygame.display.init()
        driver = pygame.display.get_driver()
    except pygame.error:
        driver = None
    # With no display, SDL quietly draws to nowhere.
    if driver in (None, "offscreen", "dummy") and driver != os.environ.get("SDL_VIDEODRIVER", ""):
        raise InputError("There is no display for a window.", "Use --video FILE.mp4 or FILE.gif.")
    clock, window = pygame.time.Clock(), None

    def show(frame: Image.Image) -> None:
        nonlocal window
        window = window or pygame.Window("covey", frame.size)
        window.get_surface().blit(pygame.image.frombytes(frame.tobytes(), frame.size, "RGB"))
        window.flip()
        for event in pygame.event.get():
            is_escape = event.type == pygame.KEYDOWN and event.key in (pygame.K_ESCAPE, pygame.K_q)
            if is_escape or event.type in (pygame.QUIT, pygame.WINDOWCLOSE):
                raise Closed
        clock.tick(fps)

    try:
        yield show
    finally:
        pygame.display.quit()


@contextmanager
def open_video(path: Path, fps: float, say: Callable[[str], None]) -> Iterator[Screen]:
    """Frames are encoded as they come, and Ctrl-C keeps what there is."""
    import av

    is_gif, interruption = path.suffix.lower() == ".gif", None
    rate = Fraction(min(fps, _FASTEST_GIF) if is_gif else fps).limit_denominator(1000)
    with replacing(path) as file, av.open(file, "w", "gif" if is_gif else "mp4") as container:
        stream: Any = container.add_stream("gif" if is_gif else "libx264", rate)
        codec = stream.codec_context
        codec.pix_fmt = "pal8" if is_gif else "yuv420p"
        codec.options = {} if is_gif else {"preset": "veryfast"}
        numbers = itertools.count()

        def show(frame: Image.Image) -> None:
            if (number := next(numbers)) == 0:
                codec.width, codec.height = frame.size
            pixels: Any = _with_palette(frame) if is_gif else np.asarray(frame)
            encoded = av.VideoFrame.from_ndarray(pixels, "pal8" if is_gif else "rgb24")
            encoded.pts = number
            container.mux(stream.encode(encoded))

        try:
            yield show
        except (SystemExit, KeyboardInterrupt) as signal:
            interruption = signal
        container.mux(stream.encode())
    say(f"Wrote {path}.")
    if interruption:
        raise interruption


def _with_palette(frame: Image.Image) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The frame as indices, and the 256 colours (alpha first) that they stand for."""
    indexed = frame.quantize(255, Image.Quantize.FASTOCTREE)
    argb = np.insert(np.array(indexed.getpalette(), np.uint8).reshape(-1, 3), 0, 255, axis=1)
    return np.asarray(indexed), np.pad(argb, ((0, 256 - len(argb)), (0, 0)))
