"""What the value methods learn on their default settings, and what each one's mechanism gains."""

from functools import partial

import gymnasium as gym
from ablations import compare
from tasks import Corridor, Ladder, Maze, NoisyChoice, ReadOff
from trials import SEEDS, Trial

VALUE_METHODS = ("q", "sarsa", "nstep-q", "dueling", "dqn", "dqn-per", "pgq", "nec")
_NO_DECAY = {"epsilon_start": 0.1, "epsilon_end": 0.1}


def values() -> list[Trial]:
    """CartPole, MountainCar and an action that can be read off the observation."""
    read_off = {"steps": 200_000, "target_score": 0.9}
    return [
        *(
            Trial({"env": "CartPole-v1", "method": m}, "CartPole-v1", {"method": m})
            for m in VALUE_METHODS
        ),
        Trial({"env": "MountainCar-v0", "method": "dqn"}, "MountainCar-v0", {"method": "dqn"}),
        *(
            Trial({"env": "ReadOff", "method": m}, ReadOff, {"method": m} | read_off)
            for m in VALUE_METHODS
        ),
    ]


def exploration() -> list[Trial]:
    """A pictured climb that random play never finishes, with and without a bonus."""
    limits = {"steps": 400_000, "target_score": 0.9}
    methods = [{"method": name} for name in ("dqn-cts", "a3c-cts", "a3c-lstm-cts")]
    methods += [{"method": "a3c", "bonus": "pixel-counts"}]
    trials = [Trial(each, Ladder, each | limits) for each in methods]
    # Those without a bonus use their whole budget, so they get one seed.
    controls = [{"method": "a3c"}, {"method": "dqn"}]
    return trials + [Trial(each, Ladder, each | limits, SEEDS[:1]) for each in controls]


def value_ablations() -> list[Trial]:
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
