"""Predicting where an image is about to change (after Modayil et al. 2014), as an auxiliary task.

Rewards can be hundreds of steps apart, and every step shows something move. So the features learn
where things are going long before a reward could teach them.
"""

import numpy as np
import torch
from torch import Tensor, nn

from covey.data.rollout import Rollout
from covey.data.state import Component, State
from covey.methods.base import Method
from covey.nets.inputs import ScaledInput
from covey.nets.layers import orthogonal
from covey.nets.moments import RunningMoments
from covey.ops.merges import merges_of
from covey.ops.returns import sum_backwards

CELLS = (7, 5)
_DISCOUNT = 0.8
_MEMORY = 25_000
_LARGEST_CHANGE = 10.0  # in standard deviations of the pixel
_GAIN = 1.6  # so that the targets' mean square is near 1


class Nexting(Component):
    """A linear head on the encoder's features, which no saved agent needs."""

    def __init__(self, method: Method, image: ScaledInput) -> None:
        self._image, self._gather = image, method.sync.gather
        self._frame_stack = method.spec.frame_stack
        cells = CELLS[0] * CELLS[1]
        self.head = orthogonal(nn.Linear(method.network.encoder.features_dim, cells), gain=0)
        self._moments = RunningMoments((cells,), _MEMORY)
        optimizer = method.build_optimizer(self.head.parameters(), method.spec.optimization)
        method.optimizer.members["auxiliary_"] = optimizer

    def loss(self, features: Tensor, rollout: Rollout) -> Tensor:
        """From the encoder's [T * B, features] for the rollout."""
        changes, valid, moments = self.coming_changes(rollout), rollout.valid, self._moments
        moments.update(changes[valid].numpy(), rollout.steps, self._gather)
        # The mean variance is added, or a cell that seldom changes would drown the rest.
        deviation = (moments.variance + moments.variance.mean() + 1e-8).sqrt()
        targets = (_GAIN * (changes - moments.mean) / deviation).float()
        errors: Tensor = (self.head(features).view_as(targets) - targets)[valid]
        return errors.square().sum() / max(1, errors.numel())

    @torch.no_grad()
    def coming_changes(self, rollout: Rollout) -> Tensor:
        """[T, B, cells]: a discounted mean of each cell's changes, as far as the rollout shows."""
        field = self._image.field
        now, then = (
            field.newest_frame(rows[field.name], self._frame_stack).movedim(-1, 2).numpy()
            for rows in (rollout.observations, rollout.next_observations)
        )
        # NumPy is far the quicker at reading one frame out of a stack.
        changes = torch.from_numpy(np.subtract(then, now, dtype=np.float32, order="C"))
        scale = self._image.scale.movedim(-1, 0)[-now.shape[2] :].contiguous()
        changes = changes.abs_().mul_(scale).clamp_(max=_LARGEST_CHANGE).flatten(0, 1)
        cells = nn.functional.adaptive_avg_pool2d(changes, CELLS).mean(1).view(*now.shape[:2], -1)
        carried = _DISCOUNT * ~(rollout.ended | ~rollout.valid).unsqueeze(2)
        return sum_backwards(cells, carried) / sum_backwards(torch.ones_like(carried), carried)

    def state(self) -> State:
        moments = nn.ModuleDict({"nexting": self._moments})
        return State(summed=dict(moments.named_buffers()), merges=merges_of(moments))


def first_image(method: Method) -> ScaledInput | None:
    """Of those that the policy sees."""
    network = method.network
    shown = (one for one in network.inputs if isinstance(one, ScaledInput) and one.image_shape)
    return next((one for one in shown if one.field.name not in network.hidden_fields), None)
