"""Drawing one frame: the game, and beside it the bars and the recent values."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from covey.tools.watch.action_bars import Bar

BACKGROUND, INK, MUTED, ACCENT = (24, 26, 32), (236, 236, 240), (96, 104, 122), (255, 176, 59)

_HEIGHT, _WIDTH, _WIDEST_GAME = 420, 260, 1000
_MARGIN, _LINE, _BAR_LINE, _CHART_HEIGHT = 14, 20, 14, 44
_LABEL_WIDTH, _BAR_WIDTH = 100, 72
_MOST_BARS = 18  # all of Atari's
_REMEMBERED_VALUES = 116


class Panel:
    def __init__(self) -> None:
        self._font, self._small = ImageFont.load_default(15), ImageFont.load_default(11)
        self._values = deque[float](maxlen=_REMEMBERED_VALUES)
        self._game_size: tuple[int, int] | None = None

    def forget(self) -> None:
        self._values.clear()

    def draw(
        self, image: NDArray[np.uint8], lines: list[str], bars: list[Bar], value: float | None
    ) -> Image.Image:
        game = self.fit(image)
        frame = Image.new("RGB", (game.width + _WIDTH, _HEIGHT), BACKGROUND)
        frame.paste(game, (0, (_HEIGHT - game.height) // 2))
        pen, left = ImageDraw.Draw(frame), game.width + _MARGIN
        self._values.extend([] if value is None else [value])
        lines = [*lines, "Episode over" if value is None else f"Value {value:,.4g}"]
        for row, line in enumerate(lines):
            pen.text((left, 8 + row * _LINE), line, INK, self._font)
        top = 14 + len(lines) * _LINE
        self._chart(pen, left, top)
        self._bars(pen, left, top + _CHART_HEIGHT + _MARGIN, bars)
        return frame

    def fit(self, image: NDArray[np.uint8]) -> Image.Image:
        """A video keeps one size, and H.264 needs an even one."""
        height, width, _ = image.shape
        scale = min(_HEIGHT / height, _WIDEST_GAME / width)
        fitted = max(2, round(width * scale / 2) * 2), max(2, round(height * scale / 2) * 2)
        self._game_size = self._game_size or fitted
        blend = Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.BILINEAR
        return Image.fromarray(image).resize(self._game_size, blend)

    def _chart(self, pen: ImageDraw.ImageDraw, left: int, top: int) -> None:
        values = np.array(self._values)
        if len(values) > 1:
            heights = (values - values.min()) / (np.ptp(values) or 1) * _CHART_HEIGHT
            points = [(left + 2 * i, top + _CHART_HEIGHT - y) for i, y in enumerate(heights)]
            pen.line(points, ACCENT, width=2)

    def _bars(self, pen: ImageDraw.ImageDraw, left: int, top: int, bars: Sequence[Bar]) -> None:
        ranked = sorted(range(len(bars)), key=lambda i: (not bars[i].is_taken, -bars[i].length))
        for row, place in enumerate(sorted(ranked[:_MOST_BARS])):
            bar, x, y = bars[place], left + _LABEL_WIDTH, top + row * _BAR_LINE
            color = ACCENT if bar.is_taken else MUTED
            pen.text((left, y), " ".join(bar.label.split())[-15:], INK, self._small)
            pen.rectangle((x, y + 2, x + round(bar.length * _BAR_WIDTH), y + 11), color)
            pen.text((x + _BAR_WIDTH + 6, y), bar.text, INK, self._small)
