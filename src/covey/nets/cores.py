"""Cores sit between an encoder and the heads, and carry what a policy remembers.

Each takes [T, B, size] features, the [B, state_size] state before them and a [T, B] `reset`, true
where the state is cleared after that row. It returns features, and the state after each row but
before any clearing, which is what a bootstrap from an episode's final observation needs.
"""

import torch
from torch import Tensor, nn

from covey.nets.layers import lstm_cell
from covey.nets.settings import NetworkSettings


class Core(nn.Module):
    state_size: int
    features_dim: int


class NoMemory(Core):
    state_size = 0

    def __init__(self, features_dim: int) -> None:
        super().__init__()
        self.features_dim = features_dim

    def forward(
        self, features: Tensor, state: Tensor, reset: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        return features, features.detach()[..., :0]


class LstmCore(Core):
    def __init__(self, features_dim: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.cell = lstm_cell(features_dim, settings.lstm_size)
        self.bypass = settings.lstm_bypass
        self.state_size = 2 * settings.lstm_size
        self.features_dim = settings.lstm_size + features_dim * self.bypass

    def forward(
        self, features: Tensor, state: Tensor, reset: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        hidden, cell = state.chunk(2, dim=1)
        clears = [] if reset is None else reset.any(1).tolist()
        hiddens, cells = [], []
        for t, row in enumerate(features.unbind()):
            hidden, cell = self.cell(row, (hidden, cell))
            hiddens.append(hidden)
            cells.append(cell.detach())
            if reset is not None and clears[t]:
                kept = ~reset[t].unsqueeze(1)
                hidden, cell = hidden * kept, cell * kept
        outputs = torch.stack(hiddens)
        states = torch.cat([outputs.detach(), torch.stack(cells)], dim=2)
        return torch.cat([features, outputs], dim=2) if self.bypass else outputs, states


def build_core(features_dim: int, settings: NetworkSettings) -> Core:
    return LstmCore(features_dim, settings) if settings.recurrent else NoMemory(features_dim)
