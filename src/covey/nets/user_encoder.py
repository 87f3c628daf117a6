"""Fits an encoder that a user wrote to covey's inputs."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import torch
from gymnasium.spaces import Box, Dict
from torch import Tensor, nn

from covey.errors import InputError
from covey.spaces import Field
from covey.utils.user_code import Plugin, describe_failure


class UserEncoder(nn.Module):
    """The module gets one tensor, or for a nested space a flat dictionary with keys like "a.b".

    Images have their channels first, in the space that it is built from too.
    """

    def __init__(self, plugin: Plugin, fields: Sequence[Field], blanks: Sequence[Tensor]) -> None:
        """`blanks` are scaled inputs to try it on, so that a mistake shows before training."""
        super().__init__()
        self._fields = fields
        self._keys = [field.name.removeprefix("obs.") for field in fields if field.path]
        spaces = [_channels_first(field) for field in fields]
        space = Dict(list(zip(self._keys, spaces, strict=True))) if self._keys else spaces[0]
        self.module = plugin.build(space)
        self.features_dim = int(getattr(self.module, "features_dim", 0))
        if not isinstance(self.module, nn.Module) or not self.features_dim:
            raise InputError(
                f"The encoder {plugin.name} must be a torch.nn.Module with a features_dim: "
                "the number of features that it returns."
            )
        self._try_out(plugin.name, blanks)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        # Dropout and batch statistics belong to learning, not to acting.
        if self.module.training != torch.is_grad_enabled():
            self.module.train(torch.is_grad_enabled())
        tensors = [_arrange(*pair) for pair in zip(self._fields, inputs, strict=True)]
        given = dict(zip(self._keys, tensors, strict=True)) if self._keys else tensors[0]
        features: Tensor = self.module(given)
        return features

    def _try_out(self, name: str, blanks: Sequence[Tensor]) -> None:
        try:
            with torch.no_grad():
                shape = tuple(self(blanks).shape)
        except Exception as error:
            raise InputError(
                f"The encoder {name} failed on a batch of observations: {describe_failure(error)}.",
                "It is fed floats, with channels first and categories one-hot.",
            ) from error
        if shape != (len(blanks[0]), self.features_dim):
            raise InputError(
                f"The encoder {name} returned the shape {shape} for {len(blanks[0])} observations.",
                f"Return [observations, features_dim], where features_dim is {self.features_dim}.",
            )


def _has_channels_last(field: Field) -> bool:
    """Small grids count too: a user may convolve what covey would flatten."""
    return isinstance(field.space, Box) and len(field.shape) == 3 and not field.channels_first


def _channels_first(field: Field) -> gym.Space[Any]:
    space = field.space
    if not isinstance(space, Box):
        return space
    low, high = space.low, space.high
    if _has_channels_last(field):
        low, high = low.transpose(2, 0, 1), high.transpose(2, 0, 1)
    elif field.image_shape and len(field.shape) == 2:
        low, high = low[None], high[None]
    return Box(low, high, dtype=low.dtype.type)


def _arrange(field: Field, scaled: Tensor) -> Tensor:
    if field.is_categorical:
        return scaled
    if field.is_stack or not field.image_shape:
        scaled = scaled.reshape(-1, *field.shape)
        if _has_channels_last(field):
            scaled = scaled.permute(0, 3, 1, 2)
    return scaled.contiguous()  # users call `view`
