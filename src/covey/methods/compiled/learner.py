"""What every compiled learner has."""

from typing import Any

from torch import nn

from covey.data.metrics import Metrics
from covey.kernels.products import Floats
from covey.methods.compiled.second_core import SecondCore
from covey.nets.compiled.dense import DenseNetwork
from covey.nets.compiled.inputs import CompiledInputs
from covey.nets.policy import Fields
from covey.optim import OptimizerGroup


class CompiledLearner:
    """It works on the method's own weights, statistics and replay, and keeps nothing else."""

    def __init__(self, method: Any) -> None:
        self.method, self.settings, self.policy = method, method.settings, method.network
        self.inputs = CompiledInputs(method.network)
        self.second_core = SecondCore(method.spec.workers)
        self.gradients = {
            parameter: view
            for optimizer in method.optimizer.members.values()
            for parameter, view in zip(optimizer.parameters, optimizer.gradient_views, strict=True)
        }

    @staticmethod
    def suits(method: Any) -> bool:
        """Asked of a network that is dense, and has no memory."""
        return True

    def network(self, trunk: nn.Module, *heads: nn.Module) -> DenseNetwork:
        """One that takes the policy's inputs, and learns."""
        size = self.inputs.shown_size if trunk is self.policy.encoder else self.inputs.size
        return DenseNetwork(size, trunk, heads, self.gradients)

    def rows(self, observations: Fields) -> Floats:
        """[T * B, inputs]"""
        return self.inputs({name: field.numpy() for name, field in observations.items()})

    def weight(self, samples: int) -> float:
        """Of each sample in a loss."""
        return 1.0 if self.settings.loss_reduction == "sum" else 1 / max(1, samples)

    def step(self, optimizers: OptimizerGroup, step: int) -> Metrics:
        """Apply the gradients that the networks have written."""
        gradients = [member.written_gradient() for member in optimizers.members.values()]
        return optimizers.step(gradients, self.method.lr_scale(step))
