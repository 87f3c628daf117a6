"""Self-play's pool of past selves (Bansal et al. 2018), and the Elo ratings within it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from covey.methods.base import Method
from covey.nets import Actor
from covey.nets.fastest import fastest_actor

_MOST = 16
_GROWTH = 1.15  # of the run's steps, from one self to the next
_ELO_K = 2.0  # small, since there are thousands of games


@dataclass
class PastSelf:
    weights: list[dict[str, Tensor]]
    """Of each team's policy."""
    rating: float
    """The learner's, when it was frozen."""
    step: int


class Pool:
    """Each worker has its own. One self at a time is the `rival`. Random play is rated 0."""

    def __init__(self, teams: Sequence[Method], rng: np.random.Generator) -> None:
        self._teams, self._rng = teams, rng
        with torch.random.fork_rng(devices=[]):
            self._policies = [team.spec.policy.build() for team in teams]
        self._refreshed = [fastest_actor(policy) for policy in self._policies]
        self._selves: list[PastSelf] = []
        self.rating = 0.0
        self.rival: PastSelf | None = None
        self.actors: list[Actor] = []
        """The rival's, for each team."""

    def grow(self, step: int) -> None:
        """Freeze the learner if that is due. When full, the pool forgets any but its newest."""
        if self._selves and step <= _GROWTH * self._selves[-1].step:
            return
        if len(self._selves) == _MOST:
            del self._selves[self._rng.integers(_MOST - 1)]
        policies = (team.policy.state_dict() for team in self._teams)
        weights = [{name: tensor.clone() for name, tensor in one.items()} for one in policies]
        self._selves.append(PastSelf(weights, self.rating, step))

    def change_rival(self) -> None:
        """Later selves are likelier, in proportion to their place."""
        places = np.arange(1, len(self._selves) + 1)
        self.rival = self._selves[self._rng.choice(len(places), p=places / places.sum())]
        for policy, weights in zip(self._policies, self.rival.weights, strict=True):
            policy.load_state_dict(weights)
        self.actors = [refreshed() for refreshed in self._refreshed]

    def record(self, margin: float, opponent: PastSelf | None) -> None:
        """A game that the learner won by that much, against a past self or random play."""
        self.rating += _ELO_K * surprise(margin, self.rating - (opponent.rating if opponent else 0))

    def snapshot(self) -> dict[str, Any]:
        return {"rating": self.rating, "selves": [vars(one) for one in self._selves]}

    def restore(self, saved: Mapping[str, Any]) -> None:
        self.rating, self._selves = saved["rating"], [PastSelf(**one) for one in saved["selves"]]


def surprise(margin: float, lead: float) -> float:
    """The result, as 1, 1/2 or 0, less what Elo's model expects of that lead in rating."""
    return float((1 + np.sign(margin)) / 2 - 1 / (1 + 10 ** (-lead / 400)))
