"""Several policies in one run: a method for each group of a game's agents that share spaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from torch import Tensor

from covey.data.metrics import Metrics
from covey.data.rollout import Rollout
from covey.data.state import State
from covey.methods.base import Method


@dataclass(frozen=True)
class TeamRollouts:
    """One for each team, all of one size. Between them they have a size's worth of valid rows."""

    rollouts: Sequence[Rollout]

    @property
    def observations(self) -> dict[str, Tensor]:
        return self.rollouts[0].observations

    @property
    def size(self) -> int:
        return self.rollouts[0].size

    @property
    def steps(self) -> int:
        return sum(rollout.steps for rollout in self.rollouts)


class Teams(Method):
    """Each member learns alone. The first also keeps the run's budget, and its names are plain."""

    def __init__(self, members: Sequence[Method]) -> None:
        vars(self).update(vars(members[0]))
        self._members = members

    @property
    def teams(self) -> Sequence[Method]:
        return self._members

    def update(self, rollout: Any, step: int) -> Metrics:
        metrics = Metrics()
        for team, pair in enumerate(zip(self._members, rollout.rollouts, strict=True)):
            metrics |= of_team(team, pair[0].update(pair[1], step))
        return metrics

    def state(self) -> State:
        state = State()
        for team, own in enumerate(member.state() for member in self._members):
            state |= State(*(of_team(team, getattr(own, kind.name)) for kind in fields(State)))
        return state


def of_team(team: int, named: Mapping[str, Any]) -> dict[str, Any]:
    """The same, by the names that they have among several teams' arrays or metrics."""
    return {f"team{team}/{name}" if team else name: value for name, value in named.items()}
