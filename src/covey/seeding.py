"""Every random stream is named by the run's seed and a path, so none is stored or shared."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    """What a random stream is for. Streams with different purposes are independent."""

    WEIGHTS = 0
    EPISODES = 1
    ACTIONS = 2
    EVALUATION_EPISODES = 3
    EVALUATION_ACTIONS = 4
    PLUG_INS = 5
    FRESH_STARTS = 6


def derive_seed(seed: int, stream: Stream, *path: int) -> int:
    """A 32-bit seed for, say, `(seed, Stream.EPISODES, environment, episode)`."""
    return int(np.random.SeedSequence(seed, spawn_key=(stream, *path)).generate_state(1)[0])
