"""All the methods on one task."""

from functools import partial

from harness.trials import SEEDS, Trial
from tasks import Catch

from covey.methods.registry import built_in_methods


def catch() -> list[Trial]:
    """Steps and seconds on one core until each method catches 20 balls running, 100k at most."""
    options = {"workers": 1, "steps": 100_000, "target_score": 1}
    plan = {"seeds": SEEDS[:1], "episodes": 100, "is_timed": True}
    return [
        Trial(
            {"method": method.name},
            partial(Catch, dial=method.method_class.action_kind == "continuous"),
            {"method": method.name} | options,
            **plan,
        )
        for method in built_in_methods()
    ]
