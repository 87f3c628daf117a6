"""trpo, qprop and cem, with and without each mechanism."""

from harness.trials import Trial, compare
from tasks import Bullseye


def policy_search() -> list[Trial]:
    """Each variant's scores after a fixed number of steps, or its steps to a score."""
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
            "cem, a bullseye 10 deviations away",
            Bullseye,
            {"method": "cem", "steps": 20_000, "hidden_sizes": []},
            {
                "extra_noise=0.5": {"extra_noise": 0.5, "noise_decay": 0},
                "extra_noise=0": {"extra_noise": 0},
            },
            episodes=1,
        ),
    ]
