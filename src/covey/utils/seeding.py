"""Every random stream is named by the run's seed and a path, so none is stored or shared."""

import random
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import numpy as np


class Stream(IntEnum):
    """What a random stream is for. Streams with different purposes are independent."""

    WEIGHTS = 0
    EPISODES = 1
    ACTIONS = 2
    EVALUATION_EPISODES = 3
    EVALUATION_ACTIONS = 4
    GLOBALS = 5
    FRESH_STARTS = 6


def derive_seed(seed: int, stream: Stream, *path: int) -> int:
    """A 32-bit seed for, say, `(seed, Stream.EPISODES, environment, episode)`."""
    return int(np.random.SeedSequence(seed, spawn_key=(stream, *path)).generate_state(1)[0])


def global_generators() -> dict[str, Any]:
    """The states of PyTorch's, NumPy's and Python's own, as a checkpoint can hold them."""
    import torch

    version, words, gauss = random.getstate()
    return {
        "generator": torch.get_rng_state(),
        "numpy_generator": np.random.get_state(legacy=False),
        "python_generator": [version, np.array(words, np.int64), gauss],
    }


def restore_globals(saved: Mapping[str, Any]) -> None:
    """Those of the `global_generators` that are there."""
    import torch

    if "generator" in saved:
        torch.set_rng_state(saved["generator"])
    if "numpy_generator" in saved:
        np.random.set_state(saved["numpy_generator"])
        version, words, gauss = saved["python_generator"]
        random.setstate((version, tuple(words.tolist()), gauss))


@contextmanager
def kept_globals() -> Iterator[None]:
    """Leave the global generators as they were found."""
    saved = global_generators()
    try:
        yield
    finally:
        restore_globals(saved)


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """For users' code, which may draw from them."""
    with kept_globals():
        seed_globals(seed)
        yield


def seed_globals(seed: int) -> None:
    import torch

    torch.default_generator.manual_seed(seed)
    np.random.seed(seed)
    random.seed(seed)
