"""`MaskReader` and `ActionDecoder` in tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import MultiBinary
from torch import Tensor

from covey.spaces import MASK, ActionDecoder, Field
from covey.spaces.actions import Numbers, options_of


def mask_in(
    inputs: Mapping[str, Tensor], fields: Sequence[Field], actions: ActionDecoder
) -> Tensor:
    """[B, options], from the `fields` of an observation that hold its mask, flat or nested."""
    rows, leaves = inputs[fields[0].name].shape[0], actions.fields

    def joined(path: tuple[str | int, ...]) -> list[Tensor]:
        inside = [field for field in fields if field.path[: 1 + len(path)] == (MASK, *path)]
        return [inputs[field.name].reshape(rows, -1).float() != 0 for field in inside]

    if len(leaves) > 1 and not any(joined(leaf.path) for leaf in leaves):
        return torch.cat(joined(()), dim=1)
    parts = []
    for leaf in leaves:
        options, found = sum(options_of(leaf.space)), joined(leaf.path if leaves[1:] else ())
        legal = torch.cat(found, dim=1) if found else torch.ones(rows, options, dtype=torch.bool)
        if isinstance(leaf.space, MultiBinary) and legal.shape[1] < options:  # "may be switched on"
            legal = torch.stack([torch.ones_like(legal), legal], dim=2).flatten(1)
        parts += [legal] * bool(options)
    return torch.cat(parts, dim=1)


def complete_mask(legal: Tensor, actions: ActionDecoder) -> Tensor:
    """A choice with nothing legal takes its first option."""
    parts = []
    for options in legal.split(actions.choices, dim=1):
        parts += [options[:, :1] | ~options.any(1, keepdim=True), options[:, 1:]]
    return torch.cat(parts, dim=1)


def decode(rows: Tensor, actions: ActionDecoder) -> list[Tensor]:
    """A [B, ...] tensor for each field of the action space, in its own type and units."""
    rows, decoded = rows.reshape(-1, actions.width), []
    for field, part in zip(actions.fields, actions.parts, strict=True):
        space: Any = field.space
        values = rows[:, part.columns].reshape(-1, *field.shape)
        if isinstance(part, Numbers):
            values = _doubles(part.centre) + _doubles(part.radius) * values.double()
            values = values.round() if part.is_whole else values
            values = values.maximum(_doubles(space.low)).minimum(_doubles(space.high))
        else:
            values = values.long() + torch.tensor(part.start)
        decoded.append(values.to(getattr(torch, np.dtype(space.dtype).name)))
    return decoded


def _doubles(values: Any) -> Tensor:
    return torch.tensor(np.asarray(values, np.float64))
