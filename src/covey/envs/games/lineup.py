"""Who plays a game: its teams, and whether they are rivals."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from covey.envs.games.game import Game
from covey.envs.games.random_play import RandomPlayers
from covey.envs.games.table import TurnReader
from covey.spaces import ActionDecoder, Spaces
from covey.spaces.serialization import require_storable

_FEWEST_STEPS, _MOST_STEPS, _MOST_SECONDS = 64, 20_000, 5.0
_DECISIVE_GAMES = 12


@dataclass(frozen=True)
class Lineup:
    """A team is the agents that have the same spaces, and so share a policy."""

    team_of: Mapping[str, int]
    """By seat."""
    spaces: Sequence[Spaces]
    """Of each team."""
    masked_teams: frozenset[int]
    is_zero_sum: bool
    """In random play, some seats gained just what the others lost."""

    def describe(self) -> str:
        teams = [
            ", ".join(seat for seat, own in self.team_of.items() if own == team)
            for team in range(len(self.spaces))
        ]
        if len(teams) == 1:
            return f"Its {len(self.team_of)} agents have the same spaces, so they share a policy."
        return f"Its agents have unlike spaces, so each team has a policy: {'; '.join(teams)}."


def lineup_of(game: Game, judges_rivalry: bool) -> Lineup:
    """From a little random play."""
    teams: list[Spaces] = []
    for spaces in game.spaces.values():
        teams += [spaces] * (spaces not in teams)
        require_storable(spaces.observation, spaces.action)
    team_of = {seat: teams.index(spaces) for seat, spaces in game.spaces.items()}
    readers = [TurnReader(spaces, has_traces=False) for spaces in teams]
    choosers = {team for team, own in enumerate(teams) if ActionDecoder(own.action).choices}

    players, seeds = RandomPlayers(game, np.random.default_rng(0)), count()
    may_be_zero_sum, decisive, masked = judges_rivalry, 0, set[int]()
    deadline, turns = time.monotonic() + _MOST_SECONDS, game.reset(next(seeds))
    for step in range(_MOST_STEPS):
        for turn in turns:
            readers[team_of[turn.seat]](turn, None)
            masked |= {team_of[turn.seat]} if turn.mask is not None else set()
        if not game.waiting:
            gains = [game.returns.get(seat, 0.0) for seat in team_of]
            may_be_zero_sum &= abs(sum(gains)) <= 1e-6 * max(map(abs, gains))
            decisive += any(gains)
        is_settled = not may_be_zero_sum or decisive >= _DECISIVE_GAMES
        if (is_settled and step >= _FEWEST_STEPS) or time.monotonic() > deadline:
            break
        turns = game.step(players.moves(game)) if game.waiting else game.reset(next(seeds))
    return Lineup(team_of, teams, frozenset(masked & choosers), may_be_zero_sum and decisive > 0)
