"""Small tensors as NumPy arrays, on which each operation costs a fraction of PyTorch's."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


def read(tensor: Tensor) -> NDArray[Any]:
    """A view, or from a GPU a copy. A sync mode may move the tensor, so do not keep it."""
    return tensor.numpy(force=True)


def write(tensor: Tensor, values: Any) -> None:
    if tensor.is_cpu:
        tensor.numpy()[...] = values
    else:
        tensor.copy_(torch.as_tensor(values))
