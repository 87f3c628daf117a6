"""Named tensors in one block of shared memory. Every process uses the same names and shapes."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

import torch
from torch import Tensor

from covey.utils.shared_block import SharedBlock

_CACHE_LINE = 64


@contextmanager
def shared_block(tensors: Mapping[str, Tensor]) -> Iterator[SharedBlock]:
    """A new block that holds `tensors`, which now point into it."""
    with closing(SharedBlock.create(sum(map(_padded_size, tensors.values())))) as block:
        for tensor, place in _places(tensors, block):
            place.copy_(tensor)
        move_to_block(tensors, block)
        yield block


def move_to_block(tensors: Mapping[str, Tensor], block: SharedBlock) -> None:
    """Point each tensor at its place in `block`. The tensor objects stay the same ones."""
    for tensor, place in _places(tensors, block):
        tensor.set_(place)  # type: ignore[call-overload]


def copy_from_block(tensors: Mapping[str, Tensor], block: SharedBlock) -> None:
    for tensor, place in _places(tensors, block):
        tensor.copy_(place)


def _places(tensors: Mapping[str, Tensor], block: SharedBlock) -> Iterator[tuple[Tensor, Tensor]]:
    memory = torch.frombuffer(block.map(), dtype=torch.uint8)
    ordered = [tensors[name] for name in sorted(tensors)]
    for tensor, place in zip(ordered, memory.split(list(map(_padded_size, ordered))), strict=True):
        yield tensor, place[: tensor.nbytes].view(tensor.dtype).view(tensor.shape)


def _padded_size(tensor: Tensor) -> int:
    return -(-tensor.nbytes // _CACHE_LINE) * _CACHE_LINE
