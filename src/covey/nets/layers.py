"""Building blocks shared by encoders and heads."""

import math
from typing import TypeVar

import torch
from torch import nn

Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)


def is_outline() -> bool:
    """Whether tensors have sizes only. Computing on those imports PyTorch's compiler, slowly."""
    return torch.empty(0).is_meta


def orthogonal(layer: Layer, gain: float = math.sqrt(2)) -> Layer:
    """Give a layer orthogonal weights (Saxe et al. 2014) and zero biases."""
    nn.init.orthogonal_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def widening(inputs: int, units: int) -> nn.Linear:
    """A layer with more units than inputs, whose units bend at different points of the inputs.

    With the usual small weights and zero biases, a tanh network starts out nearly linear and
    exactly odd. It is then slow to tell a middling feature from an extreme one.
    """
    layer = orthogonal(nn.Linear(inputs, units), gain=math.sqrt(2 * units / inputs))
    if not is_outline():
        nn.init.normal_(layer.bias, std=0.5)
    return layer


def activation(name: str) -> nn.Module:
    return {"relu": nn.ReLU(), "silu": nn.SiLU(), "elu": nn.ELU(), "tanh": nn.Tanh()}[name]


def lstm_cell(inputs: int, units: int) -> nn.LSTMCell:
    """With orthogonal weights, and forget gates that start open (Jozefowicz et al. 2015)."""
    cell = nn.LSTMCell(inputs, units)
    for weight, bias in ((cell.weight_ih, cell.bias_ih), (cell.weight_hh, cell.bias_hh)):
        nn.init.orthogonal_(weight)
        nn.init.zeros_(bias)
    nn.init.ones_(cell.bias_hh[units : 2 * units])
    return cell
