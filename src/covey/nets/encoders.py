"""Encoders turn scaled observations into [N, features_dim] features."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from covey.errors import InputError
from covey.nets.layers import activation, orthogonal, widening
from covey.nets.settings import NetworkSettings

FEATURE_NOISE = 1e-6  # added to a mean square, so that features of zero stay zero
_SMALLEST_COMPILED_BATCH = 16


class ConvEncoder(nn.Module):
    """Convolutions over one image, flattened."""

    def __init__(self, shape: tuple[int, ...], settings: NetworkSettings) -> None:
        super().__init__()
        height, width, channels = shape
        self.layers = nn.Sequential()
        for filters, kernel, stride, padding in settings.conv_layers:
            height, width = ((n + 2 * padding - kernel) // stride + 1 for n in (height, width))
            if min(height, width) < 1:
                raise InputError(
                    f"conv_layers shrink a {shape[0]}x{shape[1]} image to nothing.",
                    "Use larger images, or smaller kernels and strides.",
                )
            self.layers.append(orthogonal(nn.Conv2d(channels, filters, kernel, stride, padding)))
            self.layers.append(activation(settings.activation))
            channels = filters
        self.layers.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.features_dim = height * width * channels
        self.learns_in_bfloat16 = settings.bfloat16 and _has_bfloat16_hardware()
        self._shape, self._settings = shape, settings
        self._compiled: Callable[[Tensor], Tensor] | None = None

    def forward(self, images: Tensor) -> Tensor:
        # bfloat16 pays only on the large batches of learning, not the few rows of acting.
        with torch.autocast("cpu", enabled=self.learns_in_bfloat16 and torch.is_grad_enabled()):
            maps = self._convolutions_for(images)(images)
        return maps.permute(0, 2, 3, 1).flatten(1).float()

    def _convolutions_for(self, images: Tensor) -> Callable[[Tensor], Tensor]:
        can_compile = self._settings.compile and self.layers and not self.learns_in_bfloat16
        if not can_compile or torch.compiler.is_exporting() or not images.is_cpu:
            return self.layers
        if len(images) < _SMALLEST_COMPILED_BATCH or images.requires_grad:
            return self.layers
        if self._compiled is None:
            # Numba is slow to load.
            from covey.nets.compiled.convolutions import CompiledConvolutions

            self._compiled = CompiledConvolutions(
                self.layers, self._shape, self._settings.activation
            )
        return self._compiled


class MlpEncoder(nn.Sequential):
    """Dense layers over a vector."""

    def __init__(self, size: int, settings: NetworkSettings) -> None:
        super().__init__()
        for width in settings.hidden_sizes:
            is_widening = not self and size < width
            self.append(
                widening(size, width) if is_widening else orthogonal(nn.Linear(size, width))
            )
            self.append(activation(settings.activation))
            size = width
        self.features_dim = size


class Encoder(nn.Module):
    """Convolves each image, joins the results to the other fields, and applies dense layers."""

    def __init__(self, shapes: Sequence[tuple[int, ...]], settings: NetworkSettings) -> None:
        super().__init__()
        self.branches = nn.ModuleList()
        size = 0
        for shape in shapes:
            branch = ConvEncoder(shape, settings) if len(shape) == 3 else nn.Identity()
            self.branches.append(branch)
            size += branch.features_dim if isinstance(branch, ConvEncoder) else shape[0]
        self.dense = MlpEncoder(size, settings)
        self.features_dim = self.dense.features_dim
        # While values are mostly noise, the critic's quickest gain is to shrink the features,
        # which leaves the actor nothing to learn from. RMSNorm (Zhang and Sennrich 2019) bars that.
        self.norm = (
            nn.RMSNorm(self.features_dim, FEATURE_NOISE, elementwise_affine=False)
            if settings.normalize_features
            else nn.Identity()
        )

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        parts = [branch(field) for branch, field in zip(self.branches, inputs, strict=True)]
        joined = parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
        features: Tensor = self.norm(self.dense(joined))
        return features


def _has_bfloat16_hardware() -> bool:
    """Without it bfloat16 still runs, but tens of times slower."""
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))
