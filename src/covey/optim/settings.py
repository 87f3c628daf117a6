"""The optimiser's settings."""

from dataclasses import dataclass

from covey.settings import setting


@dataclass(frozen=True)
class OptimizerSettings:
    """The optimiser"""

    optimizer: str = setting(
        "muon",
        "The update rule. muon takes the hidden weights, and leaves heads and biases to Adam.",
        choices=("muon", "adam", "rmsprop"),
    )
    shared_optimizer: bool = setting(
        True, "Workers share the optimiser's statistics. If false, each keeps its own."
    )
    lr: float = setting(3e-3, "The learning rate of Adam or RMSProp.", above=0, high=10)
    critic_lr: float | None = setting(
        None, "The rate of a separate critic's own optimiser. Unset: lr.", above=0, high=10
    )
    max_grad_norm: float = setting(0.5, "Longer gradients are scaled down to this.", above=0)
    muon_lr_ratio: float = setting(
        12.0, "Muon's learning rate, as a multiple of lr.", above=0, high=1000
    )
    muon_momentum: float = setting(0.6, "Muon's Nesterov momentum.", low=0, below=1)
    muon_weight_decay: float = setting(0.05, "Muon's decoupled weight decay.", low=0, high=1)
    muon_damping: bool = setting(
        False, "Shorten Muon's step where the gradient is smaller than it has usually been."
    )
    adam_betas: tuple[float, float] = setting(
        (0.9, 0.999), "Decay of Adam's mean and mean square.", low=0, below=1
    )
    adam_eps: float = setting(1e-8, "Added to Adam's root mean square.", low=1e-30)
    rmsprop_decay: float = setting(0.99, "Decay of RMSProp's mean square.", low=0, below=1)
    rmsprop_centered: bool = setting(
        False, "RMSProp divides by the gradient's deviation, not its root mean square."
    )
    rmsprop_eps: float = setting(0.1, "Added to RMSProp's mean square, inside the root.", low=1e-30)
