"""The compiled actor against the PyTorch policy, which is the reference."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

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
        *((FRAMES, 6, {"activation": name}) for name in ACTIVATIONS),
        (Box(0, 255, (84, 84, 4), np.uint8), 18, PAPER),
        (Box(-1, 1, (17, 23, 3)), 2, ODD),
        (Box(0, 255, (16, 19), np.uint8), 3, {"conv_layers": (), "hidden_sizes": ()}),
    ],
    ids=str,
)
@pytest.mark.parametrize("batch", [1, 7])
def test_same_logits_and_actions_after_every_refresh(space, actions, settings, batch):
    torch.manual_seed(0)
    space.seed(0)
    policy = Policy(Spaces(space, Discrete(actions)), NetworkSettings(**settings))
    current_actor, state = fastest_actor(policy), policy.initial_state(batch)
    for _ in range(2):
        pictures = np.array([space.sample() for _ in range(batch)])
        rows = {"obs": torch.from_numpy(pictures)[None]}
        policy.observe({"obs": rows["obs"].flip(2)}, lambda alone: [alone])
        with torch.no_grad():
            for parameter in policy.parameters():
                parameter.add_(torch.randn_like(parameter), alpha=0.02)
            expected = policy(rows).distribution.logits[0].numpy()

        actor = current_actor()
        assert isinstance(actor, CompiledActor)
        np.testing.assert_allclose(actor.logits(pictures), expected, rtol=1e-3, atol=1e-4)
        ours, reference = (
            each.act({"obs": pictures}, state, np.random.default_rng(1))[0]
            for each in (actor, policy)
        )
        np.testing.assert_array_equal(ours, reference)


@pytest.mark.parametrize(
    ("spaces", "settings"),
    [
        (Spaces(FRAMES, Discrete(2)), {"compile": False}),
        (Spaces(FRAMES, Box(0, 1, (2,))), {}),
        (Spaces(Box(0, 1, (3, 20, 20)), Discrete(2)), {}),
        (Spaces(Box(0, 1, (4,)), Discrete(2)), {}),
    ],
)
def test_other_policies_act_for_themselves(spaces, settings):
    policy = Policy(spaces, NetworkSettings(**settings))
    assert fastest_actor(policy)() is policy
