"""Critics of continuous actions: Q(s, a), in reward units."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from covey.errors import SettingError
from covey.nets.encoders import MlpEncoder
from covey.nets.layers import orthogonal
from covey.nets.policy import Policy
from covey.nets.return_scale import RewardSpread
from covey.nets.settings import MOST_LAYERS
from covey.spaces import ActionDecoder
from covey.utils.settings import setting

_GAIN = 0.1  # so that an untrained critic has next to no opinion


@dataclass(frozen=True)
class ActionCriticSettings:
    """Critics of continuous actions"""

    q_sizes: tuple[int, ...] = setting(
        (64, 64), "Widths of their dense layers, which see the action too.", low=1, high=16384
    )

    def __post_init__(self) -> None:
        if len(self.q_sizes) > MOST_LAYERS:
            raise SettingError("q_sizes", f"q_sizes takes up to {MOST_LAYERS} layers.")


class ActionCritics(nn.Module):
    """`count` separate networks, each with an encoder like the policy's."""

    def __init__(self, policy: Policy, settings: ActionCriticSettings, count: int) -> None:
        super().__init__()
        network, width = policy.settings, ActionDecoder(policy.spaces.action).numbers
        self.scale = RewardSpread(network.normalize_returns)
        self.encoders, self.bodies, self.heads = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for _ in range(count):
            encoder = policy.build_encoder(replace(network, hidden_sizes=()))
            dense = replace(network, hidden_sizes=settings.q_sizes)
            body = MlpEncoder(encoder.features_dim + width, dense)
            self.encoders.append(encoder)
            self.bodies.append(body)
            self.heads.append(
                orthogonal(nn.Linear(body.features_dim, 1), _GAIN * self.scale.first_size)
            )

    def forward(self, inputs: Sequence[Tensor], actions: Tensor) -> Tensor:
        """[count, N], from a policy's scaled inputs and [N, width] actions."""
        values = [
            head(body(torch.cat([encoder(inputs), actions], dim=1))).squeeze(1)
            for encoder, body, head in zip(self.encoders, self.bodies, self.heads, strict=True)
        ]
        return torch.stack(values)

    def outputs(self) -> list[nn.Parameter]:
        """The weights that are in reward units."""
        return list(self.heads.parameters())

    def hidden_matrices(self) -> list[nn.Parameter]:
        weights = (*self.encoders.parameters(), *self.bodies.parameters())
        return [weight for weight in weights if weight.ndim > 1]
