"""Laying a network's parameters end to end in one buffer."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


def flatten_in_place(parameters: Sequence[nn.Parameter]) -> Tensor:
    """A buffer with the parameters' values, of which they are views from now on."""
    flat = torch.empty(sum(parameter.numel() for parameter in parameters))
    for parameter, view in zip(parameters, views_like(parameters, flat), strict=True):
        parameter.data = view.copy_(parameter.detach())
    return flat


def views_like(parameters: Sequence[nn.Parameter], flat: Tensor) -> list[Tensor]:
    """`flat`'s last axis, cut into the parameters' shapes and layouts (channels-last too)."""
    runs = flat.split([parameter.numel() for parameter in parameters], dim=-1)
    return [
        run.as_strided(flat.shape[:-1] + parameter.shape, flat.stride()[:-1] + parameter.stride())
        for run, parameter in zip(runs, parameters, strict=True)
    ]
