"""The actions of a batch's open episodes, which a resumed run takes again."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_MOST_BYTES = 4 << 20  # for each environment: an episode may never end, and memory must stay flat


class History:
    """The latest steps, each as the bytes of every environment's action."""

    def __init__(self, envs: int) -> None:
        self._envs, self._steps, self._bytes = envs, 0, bytearray()

    def add(self, actions: bytes) -> None:
        self._bytes += actions
        self._steps += 1
        if len(self._bytes) > _MOST_BYTES * self._envs:
            self.keep(self._steps - 1)

    def keep(self, steps: int) -> None:
        """Forget all but that many."""
        if steps < self._steps:
            del self._bytes[: len(self._bytes) // self._steps * (self._steps - steps)]
            self._steps = steps

    def of(self, row: int, steps: int) -> NDArray[np.uint8]:
        """That environment's last actions. Nothing, if some of them have been forgotten."""
        if not 0 < steps <= self._steps:
            return np.zeros(0, np.uint8)
        table = np.frombuffer(self._bytes, np.uint8).reshape(self._steps, self._envs, -1)
        return table[-steps:, row].flatten()

    def begin_with(self, episodes: Sequence[NDArray[np.uint8]], action_bytes: int) -> None:
        """From what `of` gave for each environment."""
        self._steps = max(map(len, episodes)) // action_bytes
        table = np.zeros((self._steps, self._envs, action_bytes), np.uint8)
        for row, actions in enumerate(episodes):
            table[self._steps - len(actions) // action_bytes :, row] = actions.reshape(
                -1, action_bytes
            )
        self._bytes = bytearray(table.tobytes())
