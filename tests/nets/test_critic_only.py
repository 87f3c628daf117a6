import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import Env
from gymnasium.spaces import Box, Dict, Discrete
from support.methods import all_arrays, build_method, small_settings

import covey


class Lottery(Env):
    """Each step pays the ticket, which only the critic should see."""

    observation_space = Dict(
        a=Box(-1, 1, (2,)), secret=Dict(ticket=Discrete(3, start=1)), z=Box(-1, 1, (1,))
    )
    action_space = Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.ticket, seen = self.np_random.integers(1, 4), self.np_random.random(3, np.float32)
        return {"a": seen[:2], "secret": {"ticket": self.ticket}, "z": seen[2:]}, {}

    def step(self, action):
        reward = float(self.ticket)
        return self.reset()[0], reward, True, False, {}


SHOWN = {"a": [0.5, 0.5], "z": [0.5]}


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"recurrent": True, "sequence_steps": 4}])
def test_the_critic_learns_from_what_the_agent_and_its_export_do_without(settings):
    settings = {"critic_only": "secret", "rollout_steps": 4} | settings
    agent = covey.train(Lottery, steps=3000, seed=1, settings=settings, quiet=True).agent
    whole = [SHOWN | {"secret": {"ticket": ticket}} for ticket in (1, 2, 3)]
    assert [agent.value(observation) for observation in whole] == pytest.approx([1, 2, 3], abs=0.3)
    [action] = {agent.fork().act(observation).item() for observation in (SHOWN, *whole)}
    assert agent.act_batch([SHOWN]).item() == pytest.approx(action)
    if "recurrent" in settings:
        covey.export(agent, "agent.onnx")
        session = onnxruntime.InferenceSession("agent.onnx")
        inputs = {f"obs.{name}": np.float32([value]) for name, value in SHOWN.items()}
        inputs["state"] = agent.policy.initial_state(1).numpy()
        assert session.run(None, inputs)[0].item() == pytest.approx(action, abs=1e-5)


@pytest.mark.parametrize("name", ["ppo", "a3c", "sac"])
def test_kernels_learn_as_pytorch_does(name):
    settings = small_settings(name) | {"critic_only": "secret.ticket", "optimizer": "adam"}
    (compiled, _), (reference, collect) = (
        build_method(Lottery, method=name, compile=compile, **settings) for compile in (True, False)
    )
    for step in (16, 32):
        rollout = collect()
        for method in (compiled, reference):
            method.update(rollout, step)
    assert compiled._compiled
    torch.testing.assert_close(
        all_arrays(compiled), all_arrays(reference), atol=1e-4, rtol=1e-3, equal_nan=True
    )


@pytest.mark.parametrize(
    ("env", "settings", "words"),
    [
        (Lottery, {"critic_only": "secrets"}, "Unknown field 'secrets'. Did you mean 'secret'"),
        (Lottery, {"critic_only": "a,secret,z"}, "nothing to see"),
        (Lottery, {"critic_only": "a", "memory_traces": True}, "only with memory_traces=false"),
        (Lottery, {"critic_only": "a", "method": "cem"}, "only with separate_critic=true"),
        ("CartPole-v1", {"critic_only": "a"}, "an observation that is a Dict"),
    ],
)
def test_what_cannot_be_hidden_is_refused(env, settings, words):
    with pytest.raises(covey.InputError, match=words):
        covey.train(env, settings=settings, steps=1)
