"""Shape checks: `[T, 1]` minus `[T]` would broadcast in silence."""

from torch import Tensor


def require_same_shape(*tensors: Tensor) -> None:
    if any(tensor.shape != tensors[0].shape for tensor in tensors):
        raise ValueError(f"shapes differ: {[tuple(tensor.shape) for tensor in tensors]}")
