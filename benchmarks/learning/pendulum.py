"""How many steps the methods for continuous actions need."""

from harness.trials import Trial


def pendulum_steps() -> list[Trial]:
    """Steps until training on Pendulum scores -250."""
    return [
        Trial({"method": method}, "Pendulum-v1", {"method": method, "target_score": -250})
        for method in ("trpo", "qprop", "sac", "ppo")
    ]
