"""The record of a batch's latest actions."""

import numpy as np

from covey.envs import history
from covey.envs.history import History


def test_it_gives_each_environments_own_until_they_are_too_many(monkeypatch):
    monkeypatch.setattr(history, "_MOST_BYTES", 6)
    record = History(2)
    record.begin_with([np.uint8([1, 2, 3, 4]), np.uint8([5, 6])], action_bytes=2)
    record.add(bytes([7, 8, 9, 10]))
    assert record.of(0, 3).tolist() == [1, 2, 3, 4, 7, 8]
    assert record.of(1, 2).tolist() == [5, 6, 9, 10]
    record.add(bytes([11, 12, 13, 14]))
    assert (record.of(0, 4).tolist(), record.of(1, 3).tolist()) == ([], [5, 6, 9, 10, 13, 14])
    record.keep(1)
    assert (record.of(0, 2).tolist(), record.of(0, 1).tolist()) == ([], [11, 12])
