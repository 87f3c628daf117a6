"""Each method on three unlike tasks of its kind, with nothing set but its name."""

from functools import partial
from typing import Any, NamedTuple

from gauntlet.envs import cliff_walking, popgym, positions
from harness.trials import METHOD_SEEDS, Trial
from tasks import Catch, Corridor, ImageMaze, Ladder, Maze, Password, Recall


class Task(NamedTuple):
    env: Any
    solved_at: float


TASKS = {
    "CartPole": Task("CartPole-v1", 475),
    "CartPole's positions": Task(partial(positions, "CartPole-v1"), 475),
    "Acrobot": Task("Acrobot-v1", -100),
    "CliffWalking": Task(cliff_walking, -17),  # the safest of the direct ways
    "Pendulum": Task("Pendulum-v1", -200),
    "InvertedPendulum": Task("InvertedPendulum-v5", 950),
    "MountainCarContinuous": Task("MountainCarContinuous-v0", 90),
    "RepeatPreviousEasy": Task(partial(popgym, "RepeatPreviousEasy"), 0.9),
    "Catch": Task(Catch, 1),
    "Corridor": Task(partial(Corridor, cells=20, limit=100), 1),
    "ImageMaze": Task(ImageMaze, 1),
    "Ladder": Task(partial(Ladder, rungs=16, limit=20), 1),
    "Maze": Task(Maze, 1),
    "Password": Task(Password, 1),
    "Recall": Task(Recall, 1),
}
_TASKS_OF = {
    ("a3c", "a2c", "ppo", "impala"): ("CartPole", "Pendulum", "Catch"),
    ("a3c-lstm",): ("CartPole's positions", "Recall", "RepeatPreviousEasy"),
    ("a3c-repeat",): ("CartPole", "Acrobot", "Corridor"),
    ("a3c-sequence",): ("CartPole", "Acrobot", "Password"),
    ("q", "sarsa", "nstep-q", "dueling"): ("CartPole", "Acrobot", "CliffWalking"),
    ("dqn", "dqn-per"): ("CartPole", "Acrobot", "CliffWalking"),
    ("pgq",): ("CartPole", "Acrobot", "Catch"),
    ("nec",): ("CartPole", "Maze", "Catch"),
    ("dqn-cts", "a3c-cts", "a3c-lstm-cts"): ("Ladder", "ImageMaze", "Catch"),
    ("trpo",): ("CartPole", "Pendulum", "MountainCarContinuous"),
    ("qprop", "sac"): ("Pendulum", "InvertedPendulum", "MountainCarContinuous"),
    ("cem",): ("CartPole", "Pendulum", "MountainCarContinuous"),
    ("unreal",): ("CartPole", "ImageMaze", "Catch"),
    ("feudal",): ("CartPole", "Recall", "Catch"),
}


def methods() -> list[Trial]:
    """Five seeds of each, until its task is solved or the default budget ends."""
    return [
        Trial(
            {"method": method, "task": name, "target": TASKS[name].solved_at},
            TASKS[name].env,
            {"method": method, "target_score": TASKS[name].solved_at},
            METHOD_SEEDS,
        )
        for family, names in _TASKS_OF.items()
        for method in family
        for name in names
    ]
