"""SAC's policy: a squashed Gaussian whose noise depends on the observation, and its critics."""

from dataclasses import dataclass

from torch import Tensor, nn

from covey.errors import InputError
from covey.nets.action_critics import ActionCritics, ActionCriticSettings
from covey.nets.heads import SquashedHead
from covey.nets.policy import Fields, Policy, Prediction
from covey.nets.spec import PolicySpec
from covey.spaces import ActionDecoder
from covey.utils.settings import setting


@dataclass(frozen=True)
class SquashedSettings(ActionCriticSettings):
    """SAC's networks"""

    critics: int = setting(2, "Action critics, of which the lowest is believed.", low=1, high=16)


class SACPolicy(Policy):
    """A state's value is the lowest that a critic gives to its deterministic action."""

    kind, Options = "squashed", SquashedSettings
    has_critic = False

    def __init__(self, spec: PolicySpec) -> None:
        actions = ActionDecoder(spec.spaces.action)
        if not actions.is_bounded:
            raise InputError(
                f"sac squashes its actions into their bounds, and {spec.spaces.action} lacks some.",
                "Give the space finite bounds, or use --method ppo.",
            )
        first_std = spec.network.initial_std
        super().__init__(spec, lambda size: SquashedHead(size, actions.numbers, first_std))
        self.critics = ActionCritics(self, spec.options, spec.options.critics)

    def forward(
        self, observations: Fields, state: Tensor | None = None, reset: Tensor | None = None
    ) -> Prediction:
        features, states = self.features(observations, state, reset)
        policy = self.actor(features, None)
        values = self.critics(self.scale_rows(observations), policy.mode().flatten(0, 1))
        return Prediction(policy, values.amin(0).view(features.shape[:2]), states)

    def value(self, observations: Fields, state: Tensor) -> Tensor:
        return self.forward(observations, state).values

    def hidden_matrices(self) -> list[nn.Parameter]:
        return super().hidden_matrices() + self.critics.hidden_matrices()
