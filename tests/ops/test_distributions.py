import numpy as np
import torch
from torch import distributions
from torch.testing import assert_close

from covey import ops


def test_categorical_agrees_with_pytorch_and_draws_at_its_rates():
    logits = torch.tensor([1.0, -1.0, 0.5]).expand(20_000, 3)
    ours, theirs = ops.Categorical(logits), distributions.Categorical(logits=logits)
    actions = ours.sample(np.random.default_rng(0))
    assert_close(ours.log_prob(actions), theirs.log_prob(actions))
    assert_close(ours.entropy(), theirs.entropy())
    assert_close(actions.bincount() / len(actions), theirs.probs[0], atol=0.01, rtol=0)
    assert (ours.mode() == 0).all()


def test_gaussian_agrees_with_pytorch_summed_over_dimensions():
    mean, std = torch.tensor([2.0, -1.0]).expand(20_000, 2), torch.tensor([0.5, 2.0])
    ours, theirs = ops.Gaussian(mean, std.log()), distributions.Normal(mean, std)
    actions = ours.sample(np.random.default_rng(0))
    assert_close(ours.log_prob(actions), theirs.log_prob(actions).sum(-1))
    assert_close(ours.entropy(), theirs.entropy().sum(-1))
    assert_close(actions.mean(0), mean[0], atol=0.04, rtol=0)
    assert_close(actions.std(0), std, atol=0.04, rtol=0)
