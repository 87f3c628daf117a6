"""What trpo, qprop, sac, cem, unreal and feudal learn, and what each one's mechanism gains."""

from functools import partial

from ablations import compare
from tasks import Bullseye, ImageMaze, ReadOff, Recall
from trials import Trial

_DISCRETE, _CONTINUOUS = ("trpo", "cem", "unreal", "feudal"), ("trpo", "qprop", "sac", "cem")


def others() -> list[Trial]:
    """Each on Gymnasium's tasks and on ReadOff, for its default budget unless one is given."""

    def trial(env: object, method: str, **limits: object) -> Trial:
        label = {"env": getattr(env, "__name__", env), "method": method}
        return Trial(label, env, {"method": method} | limits)

    return [
        *(trial("CartPole-v1", method) for method in _DISCRETE),
        # cem's score is of a greedy policy, so it can be held to a full one.
        *(
            trial(ReadOff, method, steps=200_000, target_score=0.99 if method == "cem" else 0.9)
            for method in _DISCRETE
        ),
        *(trial("Pendulum-v1", method) for method in _CONTINUOUS if method != "sac"),
        trial("Pendulum-v1", "sac", steps=10_000),
        trial("MountainCarContinuous-v0", "trpo"),
        trial("MountainCarContinuous-v0", "sac", steps=15_000),
        trial("HalfCheetah-v5", "trpo", steps="1M"),
    ]


def to_pendulum_score() -> list[Trial]:
    """Steps until training on Pendulum scores -250."""
    return [
        Trial({"method": method}, "Pendulum-v1", {"method": method, "target_score": -250})
        for method in ("trpo", "qprop", "sac", "ppo")
    ]


def other_ablations() -> list[Trial]:
    """Each variant's scores after a fixed number of steps, or its steps to a score."""
    no_tasks = {"pixel_weight": 0, "value_replay_weight": 0, "reward_weight": 0}
    return [
        *compare(
            "trpo, Pendulum",
            "Pendulum-v1",
            {"method": "trpo", "steps": 60_000},
            {"defaults": {}, "the plain gradient's direction": {"cg_iterations": 1}},
            metric="kl",
        ),
        *compare(
            "qprop, Pendulum",
            "Pendulum-v1",
            {"method": "qprop", "steps": 100_000, "target_score": -250},
            {
                "aggressive": {"control_variate": "aggressive"},
                "constant": {"control_variate": "constant"},
                "a critic that never learns": {"q_lr": 1e-12, "replay_ratio": 0.01},
            },
        ),
        *compare(
            "sac, Pendulum",
            "Pendulum-v1",
            {"method": "sac", "steps": 5000},
            {"defaults": {}, "no entropy": {"initial_alpha": 1e-12, "alpha_lr": 0}},
            metric="entropy",
        ),
        *compare(
            "cem, a bullseye 10 deviations away",
            Bullseye,
            {"method": "cem", "steps": 20_000, "hidden_sizes": []},
            {
                "extra_noise=0.5": {"extra_noise": 0.5, "noise_decay": 0},
                "extra_noise=0": {"extra_noise": 0},
            },
            episodes=1,
        ),
        *compare(
            "pictured maze",
            ImageMaze,
            {"steps": 30_000, "target_score": 0.99, "workers": 1},
            {
                "unreal": {"method": "unreal"},
                "unreal with no auxiliary task": {"method": "unreal"} | no_tasks,
                "a3c-lstm": {"method": "a3c-lstm"},
            },
            deterministic=False,
        ),
        *compare(
            "recall after 30 steps",
            partial(Recall, delay=30),
            {"steps": 80_000, "target_score": 0.99},
            {
                "feudal": {"method": "feudal"},
                "feudal, dilation=1": {"method": "feudal", "dilation": 1},
                "feudal, intrinsic_weight=0": {"method": "feudal", "intrinsic_weight": 0},
                "a3c-lstm": {"method": "a3c-lstm"},
            },
            episodes=100,
        ),
    ]
