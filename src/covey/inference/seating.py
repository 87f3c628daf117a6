"""Who sits where, when an agent plays a game of several."""

import os
from collections.abc import Mapping
from typing import TypeAlias

from covey.envs.games.game import Game
from covey.envs.games.random_play import RandomPlayer
from covey.errors import InputError
from covey.inference.agent import Agent
from covey.inference.episodes import Player
from covey.inference.loading import own_copy

Opponent: TypeAlias = Agent | str | os.PathLike[str] | None

RANDOM = "random"


def find_opponent(opponent: Opponent) -> Agent | str | None:
    if opponent is None or opponent == RANDOM:
        return opponent and RANDOM
    return own_copy(opponent)


def is_deterministic(agent: Agent, opponent: Agent | str | None, asked: bool | None) -> bool:
    """Two agents that took their likeliest actions would play the same two games for ever."""
    return (agent.deterministic and not isinstance(opponent, Agent)) if asked is None else asked


class Seating:
    """Against an opponent, the agent takes each seat in turn. Otherwise it takes them all."""

    def __init__(self, agent: Agent, opponent: Agent | str | None, game: Game) -> None:
        self._ours: dict[str, Player] = {seat: agent.player(seat) for seat in game.spaces}
        self._theirs: dict[str, Player] = {}
        has_rivals = agent._model.is_self_play and len(game.spaces) > 1
        if opponent is not None and len(game.spaces) != 2 and not has_rivals:
            raise no_game_for_two(f"has {len(game.spaces)} agents")
        if isinstance(opponent, Agent):
            opponent._may_compile = True
            opponent._take_up(opponent._model.seated_in("The game", game))
            self._theirs = {seat: opponent.player(seat) for seat in game.spaces}
        elif opponent or has_rivals:
            self._theirs = {seat: RandomPlayer(own) for seat, own in game.spaces.items()}

    def __call__(self, episode: int) -> tuple[Mapping[str, Player], Mapping[str, Player]]:
        """The agent's players, and the opponent's, by seat."""
        if not self._theirs:
            return self._ours, {}
        own = list(self._ours)[episode % len(self._ours)]
        return {own: self._ours[own]}, {s: one for s, one in self._theirs.items() if s != own}


def no_game_for_two(fact: str) -> InputError:
    return InputError(
        f"An opponent needs a PettingZoo game of two, or self-play. This environment {fact}.",
        "Leave --opponent out.",
    )
