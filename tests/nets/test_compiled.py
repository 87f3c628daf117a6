"""The compiled actor against the PyTorch policy, which is the reference."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from covey.nets import NetworkSettings, Policy
from covey.nets.compiled import fastest_actor
from covey.nets.compiled.actor import CompiledActor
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
