"""An exported agent picks what `Agent.act` picks, from the same raw observations."""

import subprocess
import sys
from functools import partial, reduce
from operator import getitem
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from support.commands import EXAMPLES, in_process
from support.envs import Noise
from support.marks import thorough
from support.methods import small_settings

import covey
from covey.methods.registry import METHODS, find_method
from covey.spaces import ActionDecoder, MaskFinder, MaskReader, ObservationReader
from covey.tools.export import export_onnx

pytestmark = pytest.mark.slow

FEATURES = Box(-3, 3, (4,), np.float64)
IMAGE = Box(0, 255, (20, 30, 3), np.uint8)
UNEQUAL = Box(np.float32([0, -1]), np.float32([5, 1]))
NESTED = Dict(
    arm=Tuple([Discrete(3, start=-1), MultiDiscrete([[2, 3]], np.int32, start=[[1, 0]])]),
    camera=Box(0, 1, (2, 16, 18)),
    lamps=MultiBinary(2),
    note=Text(3),
)
MIXED = Dict(
    gear=Discrete(3, start=2),
    grip=Tuple([MultiBinary(2), Box(-4, 4, (), np.int16)]),
    push=UNEQUAL,
)


def opinionated(env, method, **settings):
    """A trained agent, shaken so that its choices depend on all that it is given."""
    small = small_settings(method) | {"workers": 1, "sync": "local"} | settings
    agent = covey.train(env, method=method, steps=32, seed=1, settings=small, quiet=True).agent
    noise = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for name, weight in agent._model.policy.named_parameters():
            if name.startswith("actor") and weight.ndim > 1:
                weight += torch.randn(weight.shape, generator=noise) * 0.3
    return agent


def assert_plays_alike(agent, file, steps=20, envs=3):
    """In a batch of environments whose episodes start at different times."""
    session = onnxruntime.InferenceSession(file)
    inputs = {node.name: node for node in session.get_inputs()}
    players, games = [agent.fork() for _ in range(envs)], [agent.make_env() for _ in range(envs)]
    fields, decoder = (
        ObservationReader(agent.observation_space).fields,
        ActionDecoder(agent.action_space),
    )
    shown = [game.reset(seed=row) for row, game in enumerate(games)]
    carried = {"reward": np.zeros(envs, np.float32)}
    if "state" in inputs:
        carried["state"] = np.zeros((envs, inputs["state"].shape[1]), np.float32)
    seen = set()
    for step in range(steps):
        masks = [MaskFinder(game)(*pair) for game, pair in zip(games, shown, strict=True)]
        feed = {
            f.name: np.array([reduce(getitem, f.path, value) for value, _ in shown], f.space.dtype)
            for f in fields
        }
        feed |= {name: value for name, value in carried.items() if name in inputs}
        if "mask" in inputs:
            feed["mask"] = np.array([MaskReader(agent.action_space)(mask) for mask in masks])
        names = [output.name for output in session.get_outputs()]
        outputs = dict(zip(names, session.run(None, feed), strict=True))
        carried["state"] = outputs.get("next_state", np.zeros((envs, 0)))
        for row, (player, game) in enumerate(zip(players, games, strict=True)):
            action = player.act(shown[row][0], deterministic=True, mask=masks[row])
            for field in decoder.fields:
                theirs = outputs[field.name.replace("obs", "action", 1)][row]
                assert np.asarray(theirs) in field.space
                np.testing.assert_allclose(theirs, reduce(getitem, field.path, action), atol=2e-4)
            seen.add(repr(action))
            observation, reward, *ends, info = game.step(action)
            player.hear(reward)
            shown[row], carried["reward"][row] = (observation, info), reward
            if any(ends) or step == 3 + row:
                player.reset()
                shown[row], carried["state"][row], carried["reward"][row] = game.reset(), 0, 0
    assert len(seen) > 1
    return list(inputs), names


MASK_INSIDE = Dict(action_mask=MultiBinary(7), features=FEATURES)
NESTED_MASK = Dict(action_mask=Dict(gear=MultiBinary(3), lamps=MultiBinary(2)), x=FEATURES)
CASES = {
    "ppo": (NESTED, MIXED, True, {"recurrent": True}),
    "a3c": (NESTED_MASK, Dict(lamps=MultiBinary(2), **MIXED), False, {}),
    "dueling": (MASK_INSIDE, MultiDiscrete([3, 4]), False, {"recurrent": True}),
    "sac": (IMAGE, UNEQUAL, False, {"encoder": f"{EXAMPLES}/encoder.py:Residual"}),
    "a3c-repeat": (FEATURES, Discrete(4, start=3), True, {"recurrent": True}),
    "a3c-sequence": (FEATURES, MIXED, True, {"max_sequence": 3}),
    "unreal": (FEATURES, Discrete(4), False, {"sees_reward": True}),
    "feudal": (FEATURES, UNEQUAL, False, {}),
    "a2c": (Dict(arm=NESTED["arm"], x=FEATURES), MIXED, True, {"memory_traces": True}),
    "dqn": (Box(0, 1, (5, 6, 2), bool), Discrete(4), False, {}),
}
_USUAL = ("ppo", "a3c", "dueling", "sac", "dqn")


@pytest.mark.parametrize("method", [name if name in _USUAL else thorough(name) for name in CASES])
def test_each_kind_of_policy_plays_alike(method):
    *spaces, masked, settings = CASES[method]
    agent = opinionated(partial(Noise, *spaces, masked), method, **settings)
    if method == "a3c-sequence":
        agent._model.policy.actor.stop.bias.data.zero_()
    export_onnx(agent._model, Path("agent.onnx"))
    inputs, _ = assert_plays_alike(agent, "agent.onnx")
    assert ("mask" in inputs) == masked
    assert str(Path(covey.__file__).parent).encode() not in Path("agent.onnx").read_bytes()


def test_those_are_all_the_kinds_of_policy():
    def kind(method):
        return find_method(method).method_class.policy_class.kind

    assert set(map(kind, METHODS)) == {*map(kind, CASES), kind("nec")}


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({"recurrent": True}, id="grey"),
        thorough(
            {"color": True, "frame_stack": 3, "crop_rows": [34, 193], "frame_size": 37},
            id="cropped-colour",
        ),
    ],
)
def test_atari_preprocessing_is_inside(settings):
    agent = opinionated("ALE/SpaceInvaders-v5", "a3c", **settings)
    export_onnx(agent._model, Path("game.onnx"))
    names = assert_plays_alike(agent, "game.onnx", steps=60, envs=2)
    assert names == (["obs", "state"], ["action", "next_state"])

    session, screen = onnxruntime.InferenceSession("game.onnx"), agent.observation_space.sample()
    state = np.zeros((1, session.get_inputs()[1].shape[1]), np.float32)
    kept = session.run(["next_state"], {"obs": screen[None], "state": state})[0][0, 1:]
    frames = (
        agent.fork()._memory._frames[0].push_rgb(screen)[..., 3 if "color" in settings else 1 :]
    )
    assert np.array_equal(kept[: frames.size], frames.ravel())


def test_it_plays_without_pytorch_or_covey(cartpole_run, capsys):
    in_process("export", cartpole_run.path, "--onnx", "new/pole.onnx")
    assert "obs: float32 [batch, 4]" in capsys.readouterr().out
    script = (
        "import runpy, sys; sys.modules.update(torch=None, covey=None);"
        f"print(runpy.run_path({str(EXAMPLES / 'onnx_player.py')!r})['play'](*sys.argv[1:]))"
    )
    played = subprocess.check_output([sys.executable, "-c", script, "new/pole.onnx", "CartPole-v1"])
    agent, env = cartpole_run.agent.fork(), gym.make("CartPole-v1")
    (observation, _), score, ends = env.reset(seed=0), 0, []
    while not any(ends):
        observation, reward, *ends, _ = env.step(agent.act(observation))
        score += reward
    assert float(played) == score > 100


class Branching(torch.nn.Linear):
    def __init__(self, space):
        super().__init__(4, 4)
        self.features_dim = 4

    def forward(self, features):
        return super().forward(features if features.sum() > 0 else -features)


def test_refusals_name_the_cure(cartpole_run):
    fixtures = Path(__file__).parents[1] / "fixtures" / "format-1"
    for arguments, message in [
        ((fixtures / "episodic", "--onnx", "a.onnx"), "--method dqn"),
        ((cartpole_run.path, "--onnx", cartpole_run.path / "agent.safetensors"), "ends in .onnx"),
        ((fixtures / "gaussian", "--onnx", "a.onnx", "--mask"), "discrete actions"),
    ]:
        with pytest.raises(covey.InputError, match=message):
            in_process("export", *arguments)
    agent = opinionated("CartPole-v1", "a3c", encoder=Branching)
    with pytest.raises(covey.InputError, match="cannot export the encoder that you wrote"):
        export_onnx(agent._model, Path("a.onnx"))
    assert not Path("a.onnx").exists()
