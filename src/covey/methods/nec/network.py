"""The differentiable neural dictionary of Pritzel et al. 2017: a memory for each action."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from covey.nets.layers import orthogonal
from covey.nets.q_policy import QPolicy
from covey.nets.return_scale import RewardSpread
from covey.nets.settings import NetworkSettings
from covey.ops.values import kernel_average
from covey.utils.settings import setting

_QUERIES_AT_ONCE = 64  # so that the table of distances stays small


@dataclass(frozen=True)
class EpisodicSettings:
    """Episodic memory"""

    key_size: int = setting(16, "Numbers in each key.", low=1, high=4096)
    memory_size: int = setting(30_000, "Entries for each action.", low=1, high=10**7)
    neighbors: int = setting(
        50, "The nearest entries whose values are averaged (p).", low=1, high=1000
    )


class Neighbors(NamedTuple):
    """[N, p]. A memory with fewer than p entries leaves gaps."""

    slots: Tensor
    exists: Tensor


class EpisodicHead(nn.Module):
    keys: Tensor
    square_norms: Tensor
    """Of the keys. Whatever changes a key must change this too."""
    values: Tensor
    sizes: Tensor

    def __init__(
        self, features_dim: int, actions: int, head: EpisodicSettings, network: NetworkSettings
    ) -> None:
        super().__init__()
        self._neighbors = head.neighbors
        self.scale = RewardSpread(network.normalize_returns)
        self.embed = orthogonal(nn.Linear(features_dim, head.key_size), gain=1.0)
        self.register_buffer("keys", torch.zeros(actions, head.memory_size, head.key_size))
        self.register_buffer("square_norms", torch.zeros(actions, head.memory_size))
        self.register_buffer("values", torch.zeros(actions, head.memory_size))
        self.register_buffer("sizes", torch.zeros(actions, dtype=torch.int64))

    def outputs(self) -> list[nn.Parameter]:
        """The weights that are in reward units."""
        return []

    def forward(self, features: Tensor) -> Tensor:
        queries = self.embed(features).flatten(0, -2)
        values, _ = self.read_all(queries)
        return values.view(*features.shape[:-1], -1)

    def read_all(self, queries: Tensor) -> tuple[Tensor, Neighbors]:
        """[N, actions] values, and the [N, actions, p] entries that they came from."""
        actions = torch.arange(len(self.sizes))
        found = [self.search_one(queries, action) for action in range(len(actions))]
        neighbors = Neighbors(*(torch.stack(part, dim=1) for part in zip(*found, strict=True)))
        entries = (actions.unsqueeze(1), neighbors.slots)
        values = kernel_average(
            queries.unsqueeze(1), self.keys[entries], self.values[entries], neighbors.exists
        )
        return values, neighbors

    def search(self, queries: Tensor, actions: Tensor) -> Neighbors:
        """Each query's neighbours in the memory of its own action."""
        slots = torch.zeros(len(queries), self._neighbors, dtype=torch.int64)
        exists = torch.zeros_like(slots, dtype=torch.bool)
        for action in actions.unique().tolist():
            rows = actions == action
            slots[rows], exists[rows] = self.search_one(queries[rows], action)
        return Neighbors(slots, exists)

    def search_one(self, queries: Tensor, action: int) -> Neighbors:
        """Every query's neighbours in one action's memory."""
        from covey.kernels.episodic import nearest  # Numba is slow to load

        size = int(self.sizes[action])
        keys, norms = self.keys[action, :size], self.square_norms[action, :size].numpy()
        parts = [
            torch.from_numpy(nearest((some @ keys.T).numpy(), norms, self._neighbors))
            for some in queries.detach().split(_QUERIES_AT_ONCE)
        ]
        slots = torch.cat(parts)
        return Neighbors(slots.clamp(min=0), slots >= 0)


class EpisodicPolicy(QPolicy):
    kind, Options, Head = "episodic", EpisodicSettings, EpisodicHead
    export_obstacle = "nec acts by searching its memory"
