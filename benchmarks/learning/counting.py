"""What a counting bonus finds."""

from harness.trials import SEEDS, Trial
from tasks import Ladder


def exploration() -> list[Trial]:
    """A climb, seen as an image, that random play never finishes, with and without a bonus."""
    limits = {"steps": 400_000, "target_score": 0.9}
    methods = [{"method": name} for name in ("dqn-cts", "a3c-cts", "a3c-lstm-cts")]
    methods += [{"method": "a3c", "bonus": "pixel-counts"}]
    trials = [Trial(method, Ladder, method | limits) for method in methods]
    # Those without a bonus use their whole budget, so they get one seed.
    controls = [{"method": "a3c"}, {"method": "dqn"}]
    return trials + [Trial(method, Ladder, method | limits, SEEDS[:1]) for method in controls]
