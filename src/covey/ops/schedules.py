"""Schedules are functions of the step count, summed over all workers."""


def linear_decay(step: int, span: float, floor: float) -> float:
    """Fall from 1 as if to reach 0 at `span`, and hold at `floor`."""
    return max(floor, 1 - step / span)
