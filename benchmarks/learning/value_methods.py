"""What the value methods learn on their default settings."""

from harness.trials import SEEDS, Trial, on_defaults
from tasks import Ladder, ReadOff

VALUE_METHODS = ("q", "sarsa", "nstep-q", "dueling", "dqn", "dqn-per", "pgq", "nec")


def value_methods() -> list[Trial]:
    """CartPole, MountainCar and an action that can be read off the observation."""
    return [
        *(on_defaults("CartPole-v1", method) for method in VALUE_METHODS),
        on_defaults("MountainCar-v0", "dqn"),
        *(
            on_defaults(ReadOff, method, steps=200_000, target_score=0.9)
            for method in VALUE_METHODS
        ),
    ]


def exploration() -> list[Trial]:
    """A climb, seen as an image, that random play never finishes, with and without a bonus."""
    limits = {"steps": 400_000, "target_score": 0.9}
    methods = [{"method": name} for name in ("dqn-cts", "a3c-cts", "a3c-lstm-cts")]
    methods += [{"method": "a3c", "bonus": "pixel-counts"}]
    trials = [Trial(method, Ladder, method | limits) for method in methods]
    # Those without a bonus use their whole budget, so they get one seed.
    controls = [{"method": "a3c"}, {"method": "dqn"}]
    return trials + [Trial(method, Ladder, method | limits, SEEDS[:1]) for method in controls]
