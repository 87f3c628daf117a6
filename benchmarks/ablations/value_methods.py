"""The value methods, with and without each mechanism."""

from functools import partial

import gymnasium as gym
from harness.trials import Trial, compare
from tasks import Corridor, Ladder, Maze, NoisyChoice

_NO_DECAY = {"epsilon_start": 0.1, "epsilon_end": 0.1}


def value_methods() -> list[Trial]:
    """Each variant's scores after a fixed number of steps, or its steps to a score."""
    return [
        *compare(
            "CliffWalking at epsilon 0.1",
            partial(gym.make, "CliffWalking-v1", max_episode_steps=100),
            {"steps": 150_000, "schedule_steps": 150_000, "epsilon_end": 0.1},
            {name: {"method": name} for name in ("q", "sarsa")},
            episodes=1,
        ),
        *compare(
            "20-cell corridor",
            partial(Corridor, cells=20, limit=100),
            {"steps": 100_000, "target_score": 0.99},
            {name: {"method": name} for name in ("q", "nstep-q")},
            episodes=1,
        ),
        *compare(
            "corridor with 20 idle actions",
            partial(Corridor, limit=200, idle_actions=20),
            {"steps": 100_000, "target_score": 0.99},
            {name: {"method": name} for name in ("nstep-q", "dueling")},
            episodes=1,
        ),
        *compare(
            "dqn, noisy losing actions",
            NoisyChoice,
            {"method": "dqn", "steps": 4000, "n_step": 1, "log_info": "gambled"} | _NO_DECAY,
            {"double": {}, "double=false": {"double": False}},
            metric="info/gambled",
        ),
        *compare(
            "8-rung ladder, one-step targets",
            partial(Ladder, rungs=8, limit=8, as_image=False),
            {"steps": 60_000, "target_score": 0.8, "n_step": 1, "replay_ratio": 2},
            {name: {"method": name} for name in ("dqn", "dqn-per")},
            episodes=1,
        ),
        *compare(
            "pgq, maze",
            Maze,
            {"method": "pgq", "steps": 100_000, "target_score": 0.99},
            {"defaults": {}, "q_weight=0": {"q_weight": 0}},
            episodes=1,
        ),
        *compare(
            "nec, maze",
            Maze,
            {"steps": 30_000, "target_score": 0.99, "epsilon_steps": 5000},
            {
                "nec": {"method": "nec"},
                "n_step=1": {"method": "nec", "n_step": 1},
                "dqn": {"method": "dqn"},
            },
            episodes=1,
        ),
    ]
