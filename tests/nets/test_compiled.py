"""The compiled actor against the PyTorch policy, which is the reference."""

import copy
import subprocess
import sys

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from covey.nets import NetworkSettings, Policy
from covey.nets.compiled.actor import CompiledActor
from covey.nets.encoders import ConvEncoder
from covey.nets.fastest import fastest_actor
from covey.settings import declared
from covey.spaces import Spaces

[ACTIVATIONS] = (each.choices for each in declared(NetworkSettings) if each.name == "activation")
FRAMES = Box(0, 255, (42, 40, 2), np.uint8)
PAPER = {"conv_layers": ((16, 8, 4, 0), (32, 4, 2, 0)), "normalize_observations": False}
ODD = {"conv_layers": ((5, 3, 1, 2), (17, 2, 3, 0)), "hidden_sizes": (33, 7)}


@pytest.mark.parametrize(
    ("space", "actions", "settings"),
    [
        *((FRAMES, Discrete(6), {"activation": name}) for name in ACTIVATIONS),
        (Box(0, 255, (84, 84, 4), np.uint8), Discrete(18), PAPER),
        (Box(-1, 1, (17, 23, 3)), Discrete(2), ODD),
        (Box(-1, 1, (17, 23, 3)), Discrete(2), ODD | {"hidden_sizes": (), "recurrent": True}),
        (FRAMES, Discrete(6), {"normalize_features": True}),
        (Box(-1, 1, (17, 23, 3)), Box(0, 1, (2,)), ODD | {"normalize_features": True}),
        (FRAMES, MultiDiscrete([2, 3]), ODD | {"hidden_sizes": (), "normalize_features": True}),
        (Box(0, 255, (16, 19), np.uint8), Discrete(3), {"conv_layers": ()}),
        (Box(-9, 9, (3, 2)), Box(0, 1, (2,)), {}),
        (Box(-9, 9, (5,)), MultiDiscrete([2, 3]), {}),
    ],
    ids=str,
)
@pytest.mark.parametrize("batch", [1, 7])
def test_same_actions_probabilities_and_state_after_every_refresh(space, actions, settings, batch):
    torch.manual_seed(0)
    space.seed(0)
    policy = Policy(Spaces(space, actions), NetworkSettings(**settings))
    current_actor, state = fastest_actor(policy), policy.initial_state(batch)
    for rng_seed in (1, None):
        seen = {"obs": np.array([space.sample() for _ in range(batch)])}
        policy.observe({"obs": torch.from_numpy(seen["obs"])[None].flip(2)}, lambda alone: [alone])
        if isinstance(actions, Discrete) and actions.n > 2:
            seen["action_mask"] = np.tile(np.arange(actions.n) != 1, (batch, 1))
        with torch.no_grad():
            for parameter in policy.parameters():
                parameter.add_(torch.randn_like(parameter), alpha=0.02)

        actor = current_actor()
        assert isinstance(actor, CompiledActor)
        ours, reference = (
            each.act(seen, state, rng_seed and np.random.default_rng(rng_seed))
            for each in (actor, policy)
        )
        for mine, theirs in zip(ours, reference, strict=True):
            assert mine.dtype == theirs.dtype
            np.testing.assert_allclose(mine, theirs, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("spaces", "settings"),
    [
        (Spaces(FRAMES, Discrete(2)), {"compile": False}),
        (Spaces(Box(0, 1, (3, 20, 20)), Discrete(2)), {}),
        (Spaces(Discrete(4), Discrete(2)), {}),
    ],
)
def test_other_policies_act_for_themselves(spaces, settings):
    policy = Policy(spaces, NetworkSettings(**settings))
    assert fastest_actor(policy)() is policy


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        *((FRAMES.shape, {"activation": name}) for name in ACTIVATIONS),
        ((84, 84, 4), PAPER | {"activation": "silu"}),
        ((17, 23, 3), ODD),
    ],
    ids=str,
)
def test_convolutions_have_the_same_maps_and_gradients(shape, settings):
    torch.manual_seed(0)
    ours = ConvEncoder(shape, NetworkSettings(**settings))
    reference = ConvEncoder(shape, NetworkSettings(compile=False, **settings))
    for weight in ours.parameters():
        weight.data.add_(torch.randn_like(weight), alpha=0.05)
    reference.load_state_dict(ours.state_dict())
    batches = [torch.randn(size, *shape).permute(0, 3, 1, 2) for size in (19, 16)]

    def results(encoder):
        maps = [encoder(each) for each in batches]  # two passes, and then one backward
        loss, weights = sum(each.sin().mean() for each in maps), list(encoder.parameters())
        first = torch.autograd.grad(loss, weights, retain_graph=True)
        slopes = torch.autograd.grad(loss, weights, create_graph=True)
        second = torch.autograd.grad(sum(each.square().sum() for each in slopes), weights)
        return *maps, *first, *second, copy.deepcopy(encoder)(batches[0])

    for mine, theirs in zip(results(ours), results(reference), strict=True):
        assert (mine - theirs).norm() < 2e-3 * theirs.norm()
    assert (ours._compiled is None, reference._compiled is None) == (False, True)


def test_cached_kernels_load_without_the_part_of_numba_that_imports_scipy():
    train = "covey.train('ALE/Pong-v5', steps=1, workers=1)"
    script = f"import sys, covey; {train}; print(*sys.modules)"
    for _ in range(2):  # the first may have to compile
        loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
        if "numba.np.arraymath" not in loaded:
            break
    assert {"covey.optim.compiled", "numba.np.arraymath"} & set(loaded) == {"covey.optim.compiled"}
