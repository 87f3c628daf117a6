"""Heads that turn features into a value for each action, in reward units."""

import math
from dataclasses import dataclass

from torch import Tensor, nn

from covey.nets.layers import activation, orthogonal
from covey.nets.return_scale import RewardSpread
from covey.nets.settings import NetworkSettings
from covey.ops.values import dueling_values
from covey.utils.settings import setting, when

_GAIN = 0.1  # the first values are noise, and the largest of them is what targets take


@dataclass(frozen=True)
class QHeadSettings:
    """The head of a Q-network"""

    dueling: bool = setting(False, "Learn a state's value and each action's advantage apart.")
    stream_size: int = setting(
        0,
        "Units of a hidden layer in each of those two streams. 0: none.",
        low=0,
        high=16384,
        needs=[when("dueling", True)],
    )


class QHead(nn.Module):
    """`preferences` ranks the actions as their values do, and is all that greedy acting needs."""

    def __init__(
        self, features_dim: int, actions: int, head: QHeadSettings, network: NetworkSettings
    ) -> None:
        super().__init__()
        width = head.stream_size * head.dueling
        self.scale = RewardSpread(network.normalize_returns)

        def stream(outputs: int) -> nn.Sequential:
            last = orthogonal(
                nn.Linear(width or features_dim, outputs), _GAIN * self.scale.first_size
            )
            if not width:
                return nn.Sequential(last)
            hidden = orthogonal(nn.Linear(features_dim, width))
            return nn.Sequential(hidden, activation(network.activation), last)

        self.preferences = stream(actions)
        self.state_value = stream(1) if head.dueling else None

    def outputs(self) -> list[nn.Parameter]:
        """The weights that are in reward units."""
        streams = filter(None, (self.preferences, self.state_value))
        return [weight for stream in streams for weight in stream[-1].parameters()]

    def forward(self, features: Tensor) -> Tensor:
        if self.state_value is None:
            values: Tensor = self.preferences(features)
            return values
        # Two streams send gradients back, so each is scaled (Wang et al. 2016).
        features = features.detach().lerp(features, 1 / math.sqrt(2))
        return dueling_values(self.state_value(features), self.preferences(features))
