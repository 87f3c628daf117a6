"""Learning from demonstrations: behaviour cloning at first, and then less and less of it.

Cloning finds the rewards that exploration would not (Rajeswaran et al. 2018; Hester et al. 2018).
Its fading lets a policy go on to beat its teacher.
"""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from covey.data.demonstrations import Demonstrations
from covey.data.metrics import Metrics
from covey.nets.q_policy import ActionValues, QPolicy
from covey.ops import Distribution
from covey.ops.distributions import Gaussian, Joint, Squashed
from covey.utils.heartbeat import heartbeat

if TYPE_CHECKING:
    from covey.methods.common.gradient import GradientMethod

Decisions: TypeAlias = tuple[dict[str, Tensor], Tensor]

_BATCH = 256
_FIRST_STEPS = 400
_MARGIN_STEPS = 4  # after each update, whose many TD steps would wear one away
_FADE = 0.4  # of schedule_steps. A short budget does not hurry it, for a critic learns no sooner
_DOUBT = 0.1  # the entropy's weight: a policy that is sure of its teacher tries nothing else
_MARGIN = 0.5  # of the returns' scale


class Imitation:
    """It keeps nothing, so a resumed run needs only the demonstrations."""

    def __init__(self, method: "GradientMethod", demonstrations: Demonstrations) -> None:
        self._method, (self._seen, self._done) = method, demonstrations.decisions()

    def update(self, step: int, is_first: bool) -> Metrics:
        method, optimizer = self._method, self._method.optimizer.members[""]
        # Action values differ too little to keep their order without the margin.
        has_margin = isinstance(method.network, QPolicy)
        weight = 1 if has_margin else 1 - step / (_FADE * method.settings.schedule_steps)
        if weight <= 0 and not is_first:
            return {}
        rng = np.random.default_rng((step, method.sync.worker, 2))  # apart from the replay's own
        if is_first:
            method.network.observe(self._draw(rng, 16 * _BATCH)[0], method.sync.gather)
        count = _FIRST_STEPS if is_first else _MARGIN_STEPS if has_margin else 1
        for share in np.linspace(1, 0, count).tolist():
            optimizer.pull()
            observations, actions = self._draw(rng, _BATCH)
            loss = self._losses(method.network.distribution(observations), actions).mean()
            gradient = optimizer.gradient(loss if is_first else weight * loss)
            rate = share if is_first else weight * method.lr_scale(step)
            optimizer.step(gradient, rate, optimizer.output_scale())
            heartbeat.beat()
        optimizer.pull()
        return {"imitation_loss": loss.item()}

    def _draw(self, rng: np.random.Generator, count: int) -> Decisions:
        """[1, N]: one row, as a policy takes it."""
        rows = rng.integers(len(self._done), size=(1, count))
        observations = {name: torch.as_tensor(field[rows]) for name, field in self._seen.items()}
        return observations, torch.as_tensor(self._done[rows])

    def _losses(self, policy: Distribution, actions: Tensor) -> Tensor:
        match policy:
            case ActionValues():
                network: Any = self._method.network
                return margin_losses(policy, actions, network.head.scale.size())
            case Joint():
                columns = actions.split(list(policy.widths), dim=-1)
                return torch.stack([*map(self._losses, policy.parts, columns)]).sum(0)
            case Gaussian() | Squashed():  # their likelihood would shrink the noise to nothing
                return (policy.mode() - actions).square().sum(-1)
        return -policy.log_prob(actions) - _DOUBT * policy.entropy()


def margin_losses(values: ActionValues, actions: Tensor, scale: float) -> Tensor:
    """max_a [Q(s, a) + margin(a)] - Q(s, a_E), with no margin for the teacher's own action."""
    shown = values.combinations.index(actions).unsqueeze(-1)
    margins = torch.full_like(values.q, _MARGIN * scale).scatter(-1, shown, 0.0)
    raised = ActionValues(values.q + margins, values.legal, values.combinations)
    return (raised.best() - values.of(actions)) / scale
