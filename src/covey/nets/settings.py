"""The settings that shape a network. A model file keeps them, to rebuild it."""

from dataclasses import dataclass
from typing import Any

from covey.errors import SettingError
from covey.utils.settings import flatten, key_setting, names, setting, when

MOST_LAYERS = 100
_RECURRENT = [when("recurrent", True)]
_FREE_OF_WEIGHTS = ("compile", "bfloat16", "normalizer_memory", "initial_std")


@dataclass(frozen=True)
class NetworkSettings:
    """The network"""

    conv_layers: tuple[tuple[int, int, int, int], ...] = setting(
        ((16, 4, 2, 1), (32, 3, 2, 1), (32, 3, 2, 1)),
        "Convolutions for images, each as [filters, kernel, stride, padding].",
        low=0,
        high=1024,
    )
    convolve_grids: bool = setting(
        False, "conv_layers also apply to planes of cells that are too small for an image."
    )
    hidden_sizes: tuple[int, ...] = key_setting(
        (64, 64), "Widths of the dense layers, after any convolutions.", low=1, high=16384
    )
    activation: str = setting(
        "silu", "The hidden layers' nonlinearity.", choices=("relu", "silu", "elu", "tanh")
    )
    memory_traces: bool = setting(
        False, "The policy also sees the observation's last changes, and its running averages."
    )
    recurrent: bool = setting(False, "Put an LSTM after the encoder, as a memory of the episode.")
    lstm_size: int = setting(64, "The LSTM's units.", low=1, high=4096, needs=_RECURRENT)
    lstm_bypass: bool = setting(True, "The heads see the encoder's features too.", needs=_RECURRENT)
    separate_critic: bool = setting(
        False, "The critic has a network and an optimiser of its own, and shares no weights."
    )
    critic_only: tuple[str, ...] | None = setting(
        None,
        "Fields of a Dict observation that the critic sees and the policy never does.",
        parse=names,
        needs=[when("separate_critic", True), when("memory_traces", False)],
    )
    normalize_observations: bool = setting(
        True, "Standardise each pixel or feature by its running mean and variance."
    )
    normalizer_memory: int = setting(
        10**9,
        "Steps over which the observations' running statistics forget.",
        low=1,
        needs=[when("normalize_observations", True)],
    )
    pixel_range: tuple[float, float] = setting(
        (0.0, 1.0), "What black and white become when normalize_observations is false."
    )
    compact_inputs: bool = setting(
        True,
        "Convolve a stack of colour frames, and give a category among more than 512 by its digits.",
    )
    normalize_features: bool = setting(
        False, "Scale the built-in encoder's features to a root mean square of 1."
    )
    normalize_returns: bool = setting(
        True, "Learn values and advantages divided by the running scale of the returns."
    )
    initial_std: float = setting(
        0.6, "Starting noise of continuous actions, as a share of half their range.", above=0
    )
    compile: bool = setting(True, "Use compiled kernels where they fit the network.")
    bfloat16: bool = setting(
        False,
        "Take the convolutions' gradients in bfloat16, if the CPU can. It pays for large ones.",
    )

    def __post_init__(self) -> None:
        for name in ("conv_layers", "hidden_sizes"):
            if len(getattr(self, name)) > MOST_LAYERS:
                raise SettingError(name, f"{name} takes up to {MOST_LAYERS} layers.")
        if any(0 in layer[:3] or layer[3] >= layer[1] for layer in self.conv_layers):
            raise SettingError(
                "conv_layers",
                "conv_layers needs filters, kernels and strides of at least 1, "
                "and padding smaller than the kernel.",
            )
        if self.pixel_range[0] >= self.pixel_range[1]:
            raise SettingError(
                "pixel_range", "pixel_range must rise from black to white, as [-0.5, 0.5] does."
            )

    def binding(self) -> dict[str, Any]:
        """The settings that trained weights depend on."""
        return {
            name: value for name, value in flatten(self).items() if name not in _FREE_OF_WEIGHTS
        }

    def breaks(self, saved: "NetworkSettings") -> list[str]:
        """The settings that keep weights trained under `saved` from serving here."""
        return [name for name, value in self.binding().items() if value != getattr(saved, name)]
