"""Hindsight experience replay (Andrychowicz et al. 2017).

An episode that missed its goal still shows how to reach wherever it went. So it is replayed with
goals that it did achieve.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from covey.data.transitions import Slots
from covey.spaces.goals import ACHIEVED, DESIRED
from covey.utils.settings import setting, when

if TYPE_CHECKING:  # Numba is slow to load
    from covey.data.replay import Replay

_ROOM = 0.25  # of a replay, for one rollout's copies: the open episodes must stay in it


@dataclass(frozen=True)
class HindsightSettings:
    """Hindsight"""

    hindsight: int | None = setting(
        None,
        "Copies of each episode that are replayed with goals which it went on to achieve (k).",
        low=0,
        high=16,
        needs=[when("monte_carlo_weight", 0), when("memory_traces", False)],
    )


def relabel(
    replay: "Replay",
    ends: Slots,
    copies: int,
    reward_of: Callable[[NDArray[Any], NDArray[Any]], NDArray[np.float32]],
    rng: np.random.Generator,
) -> None:
    """Add copies of the episodes that ended in those slots, with other goals."""
    longest = int(_ROOM * replay.ring.capacity / (2 * copies * len(ends)))  # a step may take two
    episodes = [replay.episode_until(end, longest) for end in ends]
    runs = [run for slots in episodes for _ in range(copies) for run in _future_runs(slots, rng)]
    if not runs:
        return
    rows = {name: column[np.concatenate(runs)] for name, column in replay.ring.columns.items()}
    lengths = np.array([len(run) for run in runs])
    achieved, old_goals = rows[ACHIEVED], rows[DESIRED]
    rows[DESIRED] = achieved[lengths.cumsum() - 1].repeat(lengths, axis=0)
    # Whatever of a reward does not depend on the goal, such as the cost of a crash, stays.
    pursued = np.roll(old_goals, 1, axis=0)
    rows["reward"] += reward_of(achieved, rows[DESIRED]) - reward_of(achieved, pursued)
    is_linked = np.ones(lengths.sum(), bool)
    is_linked[lengths.cumsum() - lengths] = False
    replay.add_episodes(rows, is_linked)


def _future_runs(slots: Slots, rng: np.random.Generator) -> Iterator[Slots]:
    """Cut an episode into runs of steps, whose goal is then where each ends.

    Any step's goal is equally likely to be each later state, which is the paper's "future"
    strategy. But neighbours share theirs, so that a return of several steps has one goal.
    """
    first = 0
    while first < len(slots) - 1:
        last = int(rng.integers(first + 1, len(slots)))
        yield slots[first : last + 1]
        first = last
