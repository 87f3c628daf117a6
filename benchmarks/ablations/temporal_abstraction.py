"""Plans and goals, with and without each mechanism."""

from functools import partial

from harness.trials import Trial, compare
from tasks import Corridor, Password, Recall


def temporal_abstraction() -> list[Trial]:
    """Each variant's scores after a fixed number of steps, or its steps to a score."""
    return [
        *compare(
            "a3c-repeat, 40-cell corridor",
            partial(Corridor, cells=40, limit=80),
            {"method": "a3c-repeat", "steps": 60_000, "repeat_warmup": 0},
            {"max_repeat=10": {"max_repeat": 10}, "max_repeat=1": {"max_repeat": 1}},
        ),
        *compare(
            "a3c-sequence, unseen password",
            Password,
            {"method": "a3c-sequence", "steps": 100_000, "target_score": 0.95},
            {"defaults": {}, "max_sequence=1": {"max_sequence": 1}},
            episodes=200,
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
