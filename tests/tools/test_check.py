import time

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Text
from support.commands import ENVS, EXAMPLES, covey_command
from support.envs import Counter, Cue, Faulty
from tasks import ReadOff

from covey.tools.check import check

pytestmark = pytest.mark.slow


class Sound(Counter):
    """Has nothing wrong with it until `alter` rewrites what `step` returns."""

    def __init__(self, alter=lambda *returned: returned, **spaces):
        super().__init__()
        self.alter = alter
        vars(self).update(spaces)

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0].copy(), {}

    def step(self, action):
        count, *rest = super().step(action)
        return self.alter(count.copy(), *rest)


class Forgetful(Sound):
    def reset(self, **keywords):
        super().reset(**keywords)


def slow(*returned):
    time.sleep(0.0015)
    return returned


@pytest.mark.parametrize(
    "env",
    [
        Sound,
        "CartPole-v1",
        "Taxi-v4",
        f"{EXAMPLES}/environment.py:Courier",
        lambda: ReadOff("nested", "nested"),
    ],
)
def test_a_sound_environment_passes(env):
    checkup = check(env, {})
    expected = ("Text", "It is slow")  # the second is the machine's doing
    assert [f for f in checkup.findings if not any(words in f.problem for words in expected)] == []
    assert "A step costs" in checkup.facts[0]


@pytest.mark.parametrize(
    ("env", "breaks", "problem", "fix"),
    [
        (
            lambda: Sound(observation_space=Box(0, 2, (1,))),
            False,
            "obs[0] is 3.0 at step 3",
            "Widen",
        ),
        (lambda: Cue(Discrete(2), lambda cue: cue + 1), True, "obs holds 2", "Widen"),
        (Counter, False, "reused buffer", "copy()"),
        (
            lambda: Sound(lambda o, *_: (o % 9, 1, False, False, {})),
            False,
            "No episode ended",
            "TimeLimit",
        ),
        (
            lambda: Sound(lambda o, r, *rest: (o, np.random.default_rng().random(), *rest)),
            False,
            "differed at step 1",
            "np_random",
        ),
        (lambda: Sound(slow), False, "It is slow", "--workers"),
        (lambda: Sound(lambda o, r, *rest: (o, 0, *rest)), False, "no reward", "--bonus"),
        (lambda: Sound(lambda o, r, _, cut, i: (o, r, cut, i)), False, "four values", "truncated"),
        (
            lambda: Sound(lambda o, r, *rest: (o, [1, 2], *rest)),
            True,
            "reward is [1, 2]",
            "one number",
        ),
        (
            lambda: Sound(lambda o, *rest: ([1, 2], *rest)),
            True,
            "its shape is (2,)",
            "within its space",
        ),
        (lambda: Sound(lambda o, *rest: (o, 1)), True, "returned 2 values", "Correct"),
        (Forgetful, True, "reset returned None", "return observation"),
        (lambda: Faulty("nan-reward"), True, "reward at step 50 is nan", "finite"),
        (lambda: Faulty("nan-observation"), True, "NaN or infinity at step 50", "finite"),
        (Faulty, True, "the reactor melted (envs.py, line", "Fix that line"),
        (lambda: Sound(action_space=Text(3)), True, "cannot choose an action", "Use Discrete"),
        (lambda: Sound(action_space=Box(0, np.inf, (1,))), False, "no bound", "finite low"),
        (
            lambda: Cue(Dict(a=Text(3), b=Discrete(2)), lambda cue: {"a": "x", "b": cue}),
            False,
            "obs.a is a Text",
            "encode it",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_fault_is_named_with_its_fix(env, breaks, problem, fix):
    [finding] = (finding for finding in check(env, {}).findings if problem in finding.problem)
    assert finding.breaks_training == breaks
    assert fix in finding.fix


@pytest.mark.parametrize(
    ("env", "status", "words"),
    [
        ("Pendulum-v1", 0, "Nothing wrong"),
        (f"{ENVS}:Faulty", 1, "Fix: "),
        ("Nope-v0", 2, "Unknown"),
    ],
)
def test_the_command(env, status, words):
    done = covey_command("check", env)
    assert done.returncode == status
    assert words in (done.stderr if status == 2 else done.stdout)
    assert "Traceback" not in done.stdout + done.stderr
