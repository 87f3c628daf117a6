"""Greying and resizing images."""

import torch
from torch import Tensor

LUMINANCE = (2989, 5870, 1140)
"""Of red, green and blue, in ten thousandths (ITU-R BT.601)."""
HALF = 0.5 + 1e-9
"""Added before flooring a mean, so that a tie rounds up however the mean was computed."""


def area_overlaps(source: int, target: int) -> Tensor:
    """[target, source]: how much of each new line each old line covers. Rows sum to `source`."""
    # In units of 1 / (source * target) of the image, every edge is a whole number.
    new, old = torch.arange(target).unsqueeze(1) * source, torch.arange(source) * target
    return (torch.minimum(new + source, old + target) - torch.maximum(new, old)).clamp(min=0)
