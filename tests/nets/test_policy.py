import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from support.methods import build_policy

from covey import InputError
from covey.nets import NetworkSettings
from covey.nets.encoders import MlpEncoder
from covey.spaces import Spaces

IMAGES = Spaces(Box(0, 255, (42, 40, 2), np.uint8), Discrete(6))


def test_acting_and_learning_see_the_same_policy_and_it_starts_near_uniform():
    torch.manual_seed(0)
    policy = build_policy(IMAGES, NetworkSettings())
    frames = torch.randint(256, (1, 32, 42, 40, 2), dtype=torch.uint8)
    distribution, values, _ = policy({"obs": frames})
    actions, *_ = policy.act({"obs": frames[0].numpy()}, policy.initial_state(32), None)
    assert actions.tolist() == distribution.mode()[0].tolist()
    assert values.shape == (1, 32)
    assert distribution.entropy().min().item() == pytest.approx(np.log(6), abs=0.01)


def test_normalised_features_cannot_shrink_and_their_values_start_near_zero():
    torch.manual_seed(0)
    settings = NetworkSettings(activation="relu", normalize_features=True, normalize_returns=False)
    policy = build_policy(IMAGES, settings)
    seen = {"obs": torch.randint(256, (1, 32, 42, 40, 2), dtype=torch.uint8)}
    before = policy.encode(seen)
    assert before.square().mean(1).tolist() == pytest.approx([1] * 32, abs=1e-3)
    assert policy(seen).values.abs().max() < 0.05

    policy.hidden_matrices()[-1].data *= 0.1
    torch.testing.assert_close(policy.encode(seen), before, rtol=0.01, atol=0.01)


def test_bfloat16_gradients_point_the_same_way():
    frames = torch.randint(256, (4, 8, 42, 40, 2), generator=torch.manual_seed(0)).byte()
    gradients = []
    for bfloat16 in (False, True):
        torch.manual_seed(0)
        policy = build_policy(IMAGES, NetworkSettings(normalize_returns=False))
        policy.encoder.branches[0].learns_in_bfloat16 = bfloat16
        loss = policy({"obs": frames}).values.square().mean()
        gradients.append(torch.autograd.grad(loss, policy.hidden_matrices()[0])[0].flatten())
    assert not torch.equal(*gradients)
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99


def test_convolutions_that_leave_nothing_are_refused():
    with pytest.raises(InputError, match="shrink a 42x40 image"):
        build_policy(IMAGES, NetworkSettings(conv_layers=((8, 41, 1, 0),)))


def test_an_untrained_tanh_encoder_tells_middling_readings_from_extreme_ones():
    torch.manual_seed(0)
    encoder = MlpEncoder(1, NetworkSettings(activation="tanh"))
    features = encoder(torch.tensor([[-1.5], [-0.5], [0.5], [1.5]]))
    assert (features[[0, 3]].mean(0) - features[[1, 2]].mean(0)).abs().mean() > 0.1
