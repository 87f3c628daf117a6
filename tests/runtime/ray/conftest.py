from contextlib import ExitStack, closing

import pytest
from support.isolation import Isolation
from support.ray_nodes import RayNodes

_QUIZ = '''
import pathlib, time
import gymnasium as gym

class Quiz(gym.Env):
    """Pays 1 for the answer to a cue. It dawdles until the file `hurry` exists."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, hurry="/"):
        from answers import read_answers

        self.answers, self.hurry = read_answers(), pathlib.Path(hurry)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.draw(), {}

    def draw(self):
        self.cue = int(self.np_random.integers(2))
        return self.cue

    def step(self, action):
        self.hurry.exists() or time.sleep(0.002)
        self.steps += 1
        reward = float(action == self.answers[self.cue])
        return self.draw(), reward, False, self.steps == 10, {"is_copy": "working_dir" in __file__}
'''


@pytest.fixture
def quiz(tmp_path):
    """A user's environment, which imports its neighbour late, which reads a file."""
    (tmp_path / "sim").mkdir()
    (tmp_path / "sim/quiz.py").write_text(_QUIZ)
    reader = "import json\ndef read_answers():\n    return json.load(open('answers.json'))\n"
    (tmp_path / "sim/answers.py").write_text(reader)
    (tmp_path / "answers.json").write_text("[1, 0]")
    settings = ["--set", "ship=answers.json", "--set", "survey=false"]
    return ["sim/quiz.py:Quiz", *settings, "--seed", 1, "--out", "run"]


@pytest.fixture
def isolation(tmp_path_factory):
    with closing(Isolation(tmp_path_factory.mktemp("traces"))) as isolation:
        yield isolation
    assert not isolation.outside_addresses()


@pytest.fixture
def start_nodes(isolation):
    with ExitStack() as stack:
        yield lambda *cores, **more: stack.enter_context(
            closing(RayNodes(isolation, cores, **more))
        )
