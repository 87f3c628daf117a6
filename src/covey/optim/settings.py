"""The optimiser's settings."""

from dataclasses import dataclass

from covey.utils.settings import key_setting, setting, when

_MUON, _RMSPROP = [when("optimizer", "muon")], [when("optimizer", "rmsprop")]
_ADAM = [when("optimizer", "muon", "adam")]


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
    lr: float = key_setting(3e-3, "The learning rate of Adam or RMSProp.", above=0, high=10)
    critic_lr: float | None = setting(
        None,
        "The rate of a separate critic's own optimiser. Unset: lr.",
        above=0,
        high=10,
        needs=[when("separate_critic", True)],
    )
    max_grad_norm: float = setting(0.5, "Longer gradients are scaled down to this.", above=0)
    muon_lr_ratio: float = setting(
        12.0, "Muon's learning rate, as a multiple of lr.", above=0, high=1000, needs=_MUON
    )
    muon_momentum: float = setting(0.6, "Muon's Nesterov momentum.", low=0, below=1, needs=_MUON)
    muon_weight_decay: float = setting(0.05, "Muon's weight decay.", low=0, high=1, needs=_MUON)
    muon_damping: bool = setting(
        False, "Shorten Muon's step where the gradient is smaller than usual.", needs=_MUON
    )
    adam_betas: tuple[float, float] = setting(
        (0.9, 0.999), "Decay of Adam's mean and mean square.", low=0, below=1, needs=_ADAM
    )
    adam_eps: float = setting(1e-8, "Added to Adam's root mean square.", low=1e-30, needs=_ADAM)
    rmsprop_decay: float = setting(
        0.99, "Decay of RMSProp's mean square.", low=0, below=1, needs=_RMSPROP
    )
    rmsprop_centered: bool = setting(
        False, "Divide by the gradient's deviation, not its root mean square.", needs=_RMSPROP
    )
    rmsprop_eps: float = setting(
        0.1, "Added to RMSProp's mean square, inside the root.", low=1e-30, needs=_RMSPROP
    )
