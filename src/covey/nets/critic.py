"""The head that turns features into a value."""

from torch import Tensor, nn

from covey.nets.layers import orthogonal
from covey.nets.return_scale import ReturnDeviation
from covey.nets.settings import NetworkSettings


class ValueHead(nn.Module):
    """Predicts values in reward units, from a layer that works in standardised ones."""

    def __init__(self, features_dim: int, settings: NetworkSettings) -> None:
        super().__init__()
        # Normalised features cannot shrink to undo large first values.
        gain = 0.01 if settings.normalize_features else 1.0
        self.linear = orthogonal(nn.Linear(features_dim, 1), gain)
        self.scale = ReturnDeviation(settings.normalize_returns)

    def forward(self, features: Tensor) -> Tensor:
        return self.scale.in_reward_units(self.linear(features).squeeze(-1))
