"""What the methods with plans or goals learn on their default settings."""

from harness.trials import Trial, on_defaults
from tasks import ReadOff


def temporal_abstraction() -> list[Trial]:
    """CartPole, and an action that can be read off the observation."""
    return [
        *(
            on_defaults("CartPole-v1", method)
            for method in ("a3c-repeat", "a3c-sequence", "feudal")
        ),
        on_defaults(ReadOff, "feudal", steps=200_000, target_score=0.9),
    ]
