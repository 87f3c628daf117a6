"""The layers of a policy that sees one image, compiled for acting."""

from typing import Any

from numpy.typing import NDArray
from torch import nn

from covey.kernels import layers as kernels
from covey.kernels.products import Floats
from covey.nets.compiled.layers import Layer, stack
from covey.nets.encoders import FEATURE_NOISE
from covey.nets.inputs import ScaledInput
from covey.nets.policy import Policy


class CompiledNetwork:
    """The policy's one input and its encoder, and then `head` if there is one."""

    def __init__(self, policy: Policy, head: nn.Module | None, batch: int) -> None:
        self.batch = batch
        [scaler] = policy.inputs
        assert isinstance(scaler, ScaledInput)
        self._scaler = scaler
        self._activation = kernels.ACTIVATIONS.index(policy.settings.activation)
        modules = [
            module
            for module in (*policy.encoder.modules(), *(head.modules() if head else ()))
            if isinstance(module, nn.Conv2d | nn.Linear)
        ]
        self._shape = scaler.shape
        self._layers: list[Layer] = stack(Layer, modules, (batch, *self._shape))
        self._hidden = self._layers[:-1] if head else self._layers
        self._head = self._layers[-1] if head else None
        depth = sum(
            isinstance(module, nn.Conv2d | nn.Linear) for module in policy.encoder.modules()
        )
        self._encoder_end = self._layers[depth - 1]  # a head may have hidden layers of its own
        self._features = self._encoder_end.outputs.values.reshape(batch, -1)
        self._normalized_size = policy.settings.normalize_features and policy.encoder.features_dim
        self._input, last = self._layers[0].inputs, self._layers[-1].outputs
        self._row_targets = self._input.pixels[:, :, 0].flatten()
        self._outputs = last.inside(last.values)
        self.copy_weights()

    def copy_weights(self) -> None:
        self._centre = self._scaler.centre.reshape(self._shape[0], -1).numpy().copy()
        self._scale = self._scaler.scale.reshape(self._shape[0], -1).numpy().copy()
        for layer in self._layers:
            layer.copy_weights()

    def __call__(self, observations: NDArray[Any]) -> Floats:
        rows = observations.reshape(len(self._row_targets), -1)
        kernels.scale_rows(
            rows,
            self._centre,
            self._scale,
            self._scaler.clip,
            self._row_targets,
            self._input.values,
        )
        for layer in self._hidden:
            kernels.activate(layer.forward(), self._activation)
            if self._normalized_size and layer is self._encoder_end:
                kernels.normalize_rows(self._features, self._normalized_size, FEATURE_NOISE)
        if self._head:
            self._head.forward()
        return self._outputs.copy().reshape(self.batch, -1)
