"""What trpo, qprop and cem learn on their default settings."""

from harness.trials import Trial, on_defaults
from tasks import ReadOff


def policy_search() -> list[Trial]:
    """Gymnasium's tasks, and an action that can be read off the observation."""
    return [
        *(on_defaults("CartPole-v1", method) for method in ("trpo", "cem")),
        on_defaults(ReadOff, "trpo", steps=200_000, target_score=0.9),
        # cem's score is of a greedy policy, so it can be held to a full one.
        on_defaults(ReadOff, "cem", steps=200_000, target_score=0.99),
        *(on_defaults("Pendulum-v1", method) for method in ("trpo", "qprop", "cem")),
        on_defaults("MountainCarContinuous-v0", "trpo"),
        on_defaults("HalfCheetah-v5", "trpo", steps="1M"),
    ]


def pendulum_steps() -> list[Trial]:
    """Steps until training on Pendulum scores -250."""
    return [
        Trial({"method": method}, "Pendulum-v1", {"method": method, "target_score": -250})
        for method in ("trpo", "qprop", "sac", "ppo")
    ]
