"""Writing to an episodic head's memory (Pritzel et al. 2017)."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from covey.kernels.episodic import write
from covey.methods.nec.network import EpisodicHead, Neighbors


class EpisodicWriter:
    """Keys drift as the encoder learns, so a repeat is known by a hash of its observation."""

    def __init__(self, head: EpisodicHead) -> None:
        self._head = head
        self.records = {
            "hashes": torch.zeros_like(head.values, dtype=torch.int64),
            "last_used": torch.zeros_like(head.values, dtype=torch.int64),
            "clock": torch.zeros(1, dtype=torch.int64),
        }

    def write(
        self,
        observations: Mapping[str, Tensor],
        actions: Tensor,
        keys: Tensor,
        returns: Tensor,
        rate: float,
    ) -> None:
        """A repeat moves its value by `rate` towards its return. Anything else is a new entry."""
        fields = [value.reshape(len(actions), -1).numpy() for value in observations.values()]
        digests = (hashlib.sha1(b"".join(row)).digest()[:8] for row in zip(*fields, strict=True))
        hashes = np.frombuffer(b"".join(digests), np.int64)
        head = self._head
        memory = (head.keys, head.square_norms, head.values, head.sizes, *self.records.values())
        arrays: list[Any] = [tensor.numpy() for tensor in (*memory, actions, keys, returns)]
        write(rate, hashes, *arrays)

    def mark_used(self, actions: Tensor, neighbors: Neighbors) -> None:
        """`actions` broadcast against the neighbours."""
        actions, clock = actions.expand_as(neighbors.slots), self.records["clock"].add_(1)
        entries = actions[neighbors.exists], neighbors.slots[neighbors.exists]
        self.records["last_used"][entries] = clock

    def add_to_entries(self, entries: tuple[Tensor, Tensor], keys: Tensor, values: Tensor) -> None:
        """Add to the keys and values of (actions, slots). An entry may come more than once."""
        head = self._head
        places = (entries[0] * head.values.shape[1] + entries[1]).flatten()
        all_keys = head.keys.flatten(0, 1)
        all_keys.index_add_(0, places, keys.flatten(0, -2))
        head.values.view(-1).index_add_(0, places, values.flatten())
        head.square_norms.view(-1)[places] = all_keys[places].square().sum(1)
