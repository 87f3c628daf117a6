"""Moving named tensors into one block of shared memory."""

from collections.abc import Mapping

import torch
from torch import Tensor

from covey.system import SharedBlock

_CACHE_LINE = 64


def block_size(tensors: Mapping[str, Tensor]) -> int:
    return sum(_padded_size(tensor) for tensor in tensors.values())


def move_to_block(tensors: Mapping[str, Tensor], block: SharedBlock, *, fill: bool) -> None:
    """Point each tensor at its place in `block`. The tensor objects stay the same ones.

    Every process passes the same names and shapes. The one that made the block fills it.
    """
    memory = torch.frombuffer(block.map(), dtype=torch.uint8)
    names = sorted(tensors)
    places = memory.split([_padded_size(tensors[name]) for name in names])
    for name, place in zip(names, places, strict=True):
        tensor = tensors[name]
        shared = place[: tensor.nbytes].view(tensor.dtype).view(tensor.shape)
        tensor.set_(shared.copy_(tensor) if fill else shared)


def _padded_size(tensor: Tensor) -> int:
    return -(-tensor.nbytes // _CACHE_LINE) * _CACHE_LINE
