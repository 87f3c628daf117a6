"""The compiled actor against the PyTorch policy, which is the reference."""

import copy
import importlib
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import hypothesis
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from hypothesis import strategies as st
from support.methods import build_policy

from covey.kernels import cache
from covey.methods.feudal.network import HierarchySettings
from covey.methods.planning.network import RepeatOptions, SequenceOptions
from covey.methods.registry import find_method
from covey.methods.sac.network import SquashedSettings
from covey.nets import NetworkSettings, PolicySpec
from covey.nets.compiled.actor import CompiledActor
from covey.nets.encoders import ConvEncoder
from covey.nets.fastest import fastest_actor
from covey.nets.policy import NoOptions
from covey.nets.q_heads import QHeadSettings
from covey.spaces import Spaces
from covey.utils.settings import declared

[ACTIVATIONS] = (
    setting.choices for setting in declared(NetworkSettings) if setting.name == "activation"
)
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
        (MultiDiscrete([4, 5000], start=[2, 0]), Discrete(3), {"normalize_features": True}),
    ],
    ids=str,
)
@pytest.mark.parametrize("batch", [1, 7])
def test_same_actions_probabilities_and_state_after_every_refresh(space, actions, settings, batch):
    torch.manual_seed(0)
    space.seed(0)
    policy = build_policy(Spaces(space, actions), NetworkSettings(**settings))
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
            player.act(seen, state, rng_seed and np.random.default_rng(rng_seed))
            for player in (actor, policy)
        )
        for mine, theirs in zip(ours, reference, strict=True):
            assert mine.dtype == theirs.dtype
            np.testing.assert_allclose(mine, theirs, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("spaces", "settings"),
    [
        (Spaces(FRAMES, Discrete(2)), {"compile": False}),
        (Spaces(Box(0, 1, (3, 20, 20)), Discrete(2)), {}),
        (Spaces(Dict(a=FRAMES, b=Discrete(4)), Discrete(2)), {}),
    ],
)
def test_other_policies_act_for_themselves(spaces, settings):
    policy = build_policy(spaces, NetworkSettings(**settings))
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
        maps = [encoder(batch) for batch in batches]  # two passes, and then one backward
        loss, weights = sum(map.sin().mean() for map in maps), list(encoder.parameters())
        first = torch.autograd.grad(loss, weights, retain_graph=True)
        slopes = torch.autograd.grad(loss, weights, create_graph=True)
        second = torch.autograd.grad(sum(slope.square().sum() for slope in slopes), weights)
        return *maps, *first, *second, copy.deepcopy(encoder)(batches[0])

    for mine, theirs in zip(results(ours), results(reference), strict=True):
        assert (mine - theirs).norm() < 2e-3 * theirs.norm()
    assert (ours._compiled is None, reference._compiled is None) == (False, True)


LAYERS = st.tuples(st.integers(1, 20), st.integers(2, 4), st.integers(1, 2), st.integers(0, 1))
NETWORKS = st.builds(
    NetworkSettings,
    conv_layers=st.lists(LAYERS, max_size=2).map(tuple),
    hidden_sizes=st.lists(st.integers(2, 40), min_size=1, max_size=2).map(tuple),
    activation=st.sampled_from(ACTIVATIONS),
    recurrent=st.sampled_from([False, False, True]),
    lstm_size=st.just(5),
    lstm_bypass=st.booleans(),
    separate_critic=st.booleans(),
    normalize_observations=st.booleans(),
    normalize_features=st.booleans(),
    normalize_returns=st.booleans(),
    pixel_range=st.sampled_from([(0.0, 1.0), (-0.5, 0.5)]),
)
SIGHTS = [Box(0, 255, (16, 19), np.uint8), Box(-1, 1, (17, 16, 3)), Box(-9, 9, (5,))]
CHOICES, NUMBERS = st.sampled_from([Discrete(7), MultiDiscrete([2, 3])]), st.just(Box(0, 1, (2,)))
Q_HEADS = st.builds(QHeadSettings, dueling=st.booleans(), stream_size=st.sampled_from([0, 9, 33]))
HEADS = st.one_of(
    st.tuples(CHOICES | NUMBERS, st.just(("ppo", NoOptions()))),
    st.tuples(CHOICES, st.tuples(st.just("q"), Q_HEADS | st.just(QHeadSettings(True, 17)))),
    st.tuples(CHOICES, st.just(("q", QHeadSettings(True, 17)))),
    st.tuples(NUMBERS, st.just(("sac", SquashedSettings((4,))))),
    st.tuples(CHOICES | NUMBERS, st.just(("a3c-repeat", RepeatOptions(3)))),
    st.tuples(CHOICES | NUMBERS, st.just(("a3c-sequence", SequenceOptions(3)))),
    st.tuples(CHOICES | NUMBERS, st.just(("feudal", HierarchySettings(3, 2, 2, 2)))),
)


@pytest.mark.slow
@hypothesis.settings(max_examples=200)
@hypothesis.given(NETWORKS, st.sampled_from(SIGHTS), HEADS, st.sampled_from([1, 17]))
def test_every_compiled_path_agrees_with_pytorch_over_random_settings(network, space, head, batch):
    actions, (name, options) = head
    network, owner = replace(network, **find_method(name).fixed), find_method(name).method_class
    network = replace(network, recurrent=network.recurrent and name != "sac")
    torch.manual_seed(0)
    space.seed(0)
    spaces = Spaces(space, actions)
    ours, reference = (
        PolicySpec(spaces, replace(network, compile=compile), owner, options).build()
        for compile in (True, False)
    )
    seen = spaces.blank_observations(batch) | {
        "obs": np.array([space.sample() for _ in range(batch)])
    }
    rows = {name: torch.from_numpy(field)[None] for name, field in seen.items()}
    ours.observe({"obs": rows["obs"].flip(2)}, lambda alone: [alone])
    for parameter in ours.parameters():
        parameter.data.add_(torch.randn_like(parameter), alpha=0.2)
    reference.load_state_dict(ours.state_dict())

    state, actor = ours.initial_state(batch), fastest_actor(ours)()
    assert isinstance(actor, CompiledActor)
    for seed in (1, None):
        mine, theirs = (
            x.act(seen, state, seed and np.random.default_rng(seed)) for x in (actor, reference)
        )
        np.testing.assert_allclose(mine.actions, theirs.actions, rtol=2e-3, atol=2e-3)
        np.testing.assert_allclose(mine.state, theirs.state, rtol=2e-3, atol=2e-3)
        if seed and (name != "sac" or abs(mine.actions).max() < 0.999):  # where atanh is exact
            np.testing.assert_allclose(mine.log_probs, theirs.log_probs, rtol=1e-2, atol=1e-2)

    def gradient(policy):
        parts = torch.autograd.grad(policy.encode(rows).sin().sum(), [*policy.encoder.parameters()])
        return torch.cat([part.flatten() for part in parts])

    assert (gradient(ours) - gradient(reference)).norm() <= 1e-2 * gradient(reference).norm() + 1e-4


def test_a_kernel_is_compiled_again_if_its_file_is_damaged_or_a_helper_has_changed(monkeypatch):
    def answer(helper_adds):
        Path("helper.py").write_text(
            f"from covey.kernels import compiled\n@compiled\ndef add(x): return x + {helper_adds}\n"
        )
        cache._stamp.cache_clear()
        for name in ("kernel", "helper"):
            sys.modules.pop(name, None)
        twice = importlib.import_module("kernel").twice
        return twice(1), bool(twice.stats.cache_hits)

    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")  # so that its files lie beside it
    Path("kernel.py").write_text(
        "from helper import add, compiled\n@compiled\ndef twice(x): return add(add(x))\n"
    )
    assert [answer(1), answer(1), answer(2)] == [(3, False), (3, True), (5, False)]
    for keep in (0, 500):
        for file in Path().rglob("*.nb?"):
            file.write_bytes(file.read_bytes()[:keep])
        assert [answer(2), answer(2)] == [(5, False), (5, True)]


@pytest.mark.slow
def test_cached_kernels_load_without_the_part_of_numba_that_imports_scipy():
    train = "covey.train('ALE/Pong-v5', steps=1, workers=1)"
    script = f"import sys, covey; {train}; print(*sys.modules)"
    for _ in range(2):  # the first may have to compile
        loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
        if "numba.np.arraymath" not in loaded:
            break
    assert {"covey.kernels.updates", "numba.np.arraymath"} & set(loaded) == {
        "covey.kernels.updates"
    }
