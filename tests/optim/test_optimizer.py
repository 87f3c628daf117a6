import copy
import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from covey.ops.matrices import orthogonalize
from covey.optim import Optimizer, OptimizerSettings
from covey.optim.rules import Muon


def make_optimizer(parameters, matrices=(), **settings):
    settings = OptimizerSettings(**{"max_grad_norm": 1e9} | settings)
    return Optimizer(parameters, settings, matrices)


def test_rmsprop_has_its_epsilon_inside_the_root():
    optimizer = make_optimizer([nn.Parameter(torch.zeros(1))], optimizer="rmsprop", lr=0.5)
    optimizer.step(torch.ones(1))
    assert optimizer.weights.item() == pytest.approx(-0.5 / math.sqrt(0.11))
    optimizer.step(torch.ones(1))
    assert optimizer.weights.item() == pytest.approx(-0.5 / math.sqrt(0.11) - 0.5 / 0.1199**0.5)


def test_adam_equals_pytorchs_on_a_channels_last_network():
    torch.manual_seed(0)
    ours = nn.Sequential(nn.Conv2d(2, 4, 3), nn.Tanh(), nn.Flatten(), nn.Linear(36, 1))
    theirs = copy.deepcopy(ours)
    ours.to(memory_format=torch.channels_last)
    optimizer = make_optimizer(ours.parameters(), optimizer="adam", lr=0.01)
    reference = torch.optim.Adam(theirs.parameters(), lr=0.01)
    for images in torch.randn(20, 8, 2, 5, 5):
        optimizer.minimize(ours(images).square().mean())
        optimizer.pull()
        reference.zero_grad()
        theirs(images).square().mean().backward()
        reference.step()
    assert_close(ours.state_dict(), theirs.state_dict())
    assert ours[0].weight.is_contiguous(memory_format=torch.channels_last)


def test_adams_step_is_bounded_when_a_race_loses_the_write_to_its_square():
    optimizer = make_optimizer([nn.Parameter(torch.zeros(1))], optimizer="adam", lr=0.01)
    optimizer.statistics["adam.mean"].fill_(0.1)
    optimizer.step(torch.zeros(1))
    assert optimizer.weights.item() == pytest.approx(-0.1)


def test_muon_orthogonalises_nesterov_momentum_and_leaves_the_rest_to_adam():
    torch.manual_seed(0)
    layer = nn.Conv2d(2, 4, 3).to(memory_format=torch.channels_last)
    weight, bias = layer.weight.detach().clone(), layer.bias.detach().clone()
    settings = {"lr": 0.01, "muon_lr_ratio": 10, "muon_momentum": 0.5, "muon_weight_decay": 0.2}
    optimizer = make_optimizer(layer.parameters(), [layer.weight], **settings)
    velocity = torch.zeros_like(weight)
    for gradient in torch.randn(3, *weight.shape):
        optimizer.minimize((layer.weight * gradient).sum() + layer.bias.sum())
        optimizer.pull()
        velocity = 0.5 * velocity + gradient
        update = orthogonalize((gradient + 0.5 * velocity).flatten(1)).view(weight.shape)
        weight = weight * (1 - 0.1 * 0.2) - 0.1 * update
    assert_close(layer.weight.detach(), weight)
    assert_close(layer.bias.detach(), bias - 3 * 0.01)


@pytest.mark.parametrize(("gradient", "clipped"), [([3, 4], [0.6, 0.8]), ([0.3, 0.4], [0.3, 0.4])])
def test_only_long_gradients_are_clipped(gradient, clipped):
    optimizer = make_optimizer([nn.Parameter(torch.zeros(2))], optimizer="adam", max_grad_norm=1)
    metrics = optimizer.step(torch.tensor(gradient).float())
    assert_close(optimizer.statistics["adam.mean"], 0.1 * torch.tensor(clipped))
    assert metrics["grad_norm"] == pytest.approx(math.hypot(*gradient))


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_gradient_that_is_not_finite_touches_nothing(bad):
    optimizer = make_optimizer([nn.Parameter(torch.zeros(2))])
    assert optimizer.step(torch.tensor([1, bad]))["dropped_updates"] == 1
    assert not any(tensor.any() for tensor in (optimizer.weights, *optimizer.statistics.values()))


def test_the_network_changes_only_on_pull():
    parameter = nn.Parameter(torch.zeros(1))
    optimizer = make_optimizer([parameter])
    optimizer.weights += 1  # as another worker would
    assert parameter.item() == 0
    optimizer.pull()
    assert parameter.item() == 1


@pytest.mark.parametrize(("damping", "share"), [(False, 1), (True, 0.1 / math.sqrt(1.01 / 2))])
def test_damping_shortens_muons_step_when_the_gradient_fades(damping, share):
    settings = OptimizerSettings(muon_damping=damping, muon_momentum=0, muon_weight_decay=0)
    rule, steps = Muon([(2, 2)], settings), []
    for size in (1, 0.1, 5):
        weights = torch.zeros(4)
        rule.apply(weights, size * torch.eye(2).flatten(), lr=1)
        steps.append(weights.norm().item())
    assert [step / steps[0] for step in steps] == pytest.approx([1, share, 1], rel=1e-3)
