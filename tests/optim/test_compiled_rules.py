"""The optimiser's kernel against its rules in PyTorch, which are the reference."""

import math

import pytest
import torch
from torch import nn

from covey.optim import Optimizer, OptimizerSettings


def twins(shape, **settings):
    optimizers = []
    for compiles in (True, False):
        torch.manual_seed(0)
        matrix, bias, output = (nn.Parameter(torch.randn(size)) for size in (shape, 5, 3))
        optimizer = Optimizer([bias, output, matrix], OptimizerSettings(**settings), [matrix])
        optimizer.mark_outputs([output], lambda: 7.0)
        optimizer.may_compile = compiles
        optimizers.append(optimizer)
    return optimizers


@pytest.mark.parametrize("shape", [(128, 960), (64, 4), (64, 64), (33, 27), (1, 1), (16, 2, 4, 4)])
@pytest.mark.parametrize("settings", [{}, {"muon_damping": True}, {"optimizer": "adam"}], ids=str)
def test_the_same_steps_and_statistics(shape, settings):
    ours, reference = twins(shape, **settings)
    for size in (0, 1e3, 1e-3, math.nan, 1e-5):
        gradient = size * torch.randn(len(ours.weights))
        mine, theirs = (one.step(gradient.clone(), 0.5, 7.0) for one in (ours, reference))
        assert mine == pytest.approx(theirs, rel=1e-4)
        torch.testing.assert_close(ours.weights, reference.weights, atol=2e-5, rtol=0)
        torch.testing.assert_close(ours.statistics, reference.statistics, atol=1e-7, rtol=1e-4)
    assert (bool(ours.compiled), bool(reference.compiled)) == (True, False)


@pytest.mark.parametrize(
    ("shape", "settings"), [((257, 300), {}), ((4, 4), {"optimizer": "rmsprop"})]
)
def test_the_rest_stay_in_pytorch(shape, settings):
    assert twins(shape, **settings)[0].compiled is None
