"""Exploration whose draws are correlated in time (Eberhard et al. 2023; Hollenstein et al. 2024).

Independent draws cancel out, and so go nowhere. Here each draw still has its usual distribution,
so that probabilities stay right, but it resembles those of the steps before.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

TIME_SCALES = np.array([1, 4, 16, 64], np.float32)
"""In steps. A band of noise keeps 1 - 1/scale of itself from one step to the next."""


class ColoredNoise(np.random.Generator):
    """A generator whose spectrum over the steps falls about as 1/f^`color`. 0 is white, 1 pink.

    Call `next_step` before each step. Of its draws, the first of each kind and shape follows on
    from the last step's. Any others are independent, as the parts of one action must be.
    """

    def __init__(self, seed: int, color: float) -> None:
        super().__init__(np.random.PCG64(seed))
        variances = TIME_SCALES ** (color - 1)
        self._weights = np.sqrt(variances / variances.sum())
        self._kept = (1 - 1 / TIME_SCALES)[:, None]
        self._fresh = np.sqrt(1 - self._kept**2)
        self._is_white = color == 0
        self._bands: dict[str, NDArray[np.float32]] = {}
        self._drawn: set[str] = set()

    def next_step(self) -> None:
        self._drawn.clear()

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        if out is not None or (normal := self._follow_on("normal", size)) is None:
            return super().standard_normal(size, dtype, out)
        return normal.astype(dtype, copy=False)

    def random(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        if out is not None or (normal := self._follow_on("uniform", size)) is None:
            return super().random(size, dtype, out)
        return torch.special.ndtr(torch.from_numpy(normal).double()).numpy().astype(dtype)

    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        if (normal := self._follow_on("gumbel", size)) is None:
            return super().gumbel(loc, scale, size)
        log_uniform = torch.special.log_ndtr(torch.from_numpy(normal).double()).numpy()
        return loc - scale * np.log(-log_uniform)

    def snapshot(self) -> dict[str, Any]:
        bands = {name: band.copy() for name, band in self._bands.items()}
        return {"generator": self.bit_generator.state, "bands": bands}

    def restore(self, saved: Mapping[str, Any]) -> None:
        self.bit_generator.state = saved["generator"]
        self._bands = {name: band.copy() for name, band in saved.get("bands", {}).items()}

    def _follow_on(self, kind: str, size: Any) -> NDArray[np.float32] | None:
        """Standard normals, unless the draw is to be independent."""
        if self._is_white or size is None:
            return None
        shape = (size,) if isinstance(size, int) else tuple(size)
        if (name := f"{kind}{shape}") in self._drawn:
            return None
        self._drawn.add(name)
        bands: Any = super().standard_normal((len(TIME_SCALES), *shape), np.float32)
        bands = bands.reshape(len(TIME_SCALES), -1)
        if name in self._bands:
            bands = self._kept * self._bands[name] + self._fresh * bands
        self._bands[name] = bands
        normal: NDArray[np.float32] = (self._weights @ bands).reshape(shape)
        return normal
