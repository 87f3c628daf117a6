"""Resizing pictures."""

import torch
from torch import Tensor


def area_weights(source: int, target: int) -> Tensor:
    """[target, source]: the share of each new line that each old line covers."""
    # In units of 1 / (source * target) of the picture, every edge is a whole number.
    new, old = torch.arange(target).unsqueeze(1) * source, torch.arange(source) * target
    overlaps = torch.minimum(new + source, old + target) - torch.maximum(new, old)
    return overlaps.clamp(min=0) / source
