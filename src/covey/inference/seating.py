"""Who sits where, when an agent plays a game of several."""

import os
from collections.abc import Mapping
from typing import TypeAlias

from covey.envs.games.game import Game
from covey.envs.games.random_play import RandomPlayer
from covey.errors import InputError
from covey.inference.agent import Agent
from covey.inference.episodes import Player
from covey.inference.loading import load

Opponent: TypeAlias = Agent | str | os.PathLike[str] | None

RANDOM = "random"


def find_opponent(opponent: Opponent) -> Agent | str | None:
    if opponent is None or opponent == RANDOM:
        return opponent and RANDOM
    return opponent.fork() if isinstance(opponent, Agent) else load(opponent)


def is_deterministic(agent: Agent, opponent: Agent | str | None, asked: bool | None) -> bool:
    """Two agents that took their likeliest actions would play the same two games for ever."""
    return (agent.deterministic and not isinstance(opponent, Agent)) if asked is None else asked


class Seating:
    """Against an opponent, the agent takes each seat in turn. Otherwise it takes them all."""

    def __init__(self, agent: Agent, opponent: Agent | str | None, game: Game) -> None:
        self._ours: dict[str, Player] = {seat: agent.player(seat) for seat in game.spaces}
        self._theirs: dict[str, Player] = {}
        if opponent is not None and len(game.spaces) != 2:
            raise no_game_for_two(f"has {len(game.spaces)} agents")
        if isinstance(opponent, Agent):
            opponent._may_compile = True
            opponent._take_up(opponent._model.seated_in("The game", game))
            self._theirs = {seat: opponent.player(seat) for seat in game.spaces}
        elif opponent or (agent._model.is_self_play and len(game.spaces) == 2):
            self._theirs = {seat: RandomPlayer(own) for seat, own in game.spaces.items()}

    def __call__(self, episode: int) -> tuple[Mapping[str, Player], Mapping[str, Player]]:
        """The agent's players, and the opponent's, by seat."""
        if not self._theirs:
            return self._ours, {}
        own, other = list(self._ours)[:: -1 if episode % 2 else 1]
        return {own: self._ours[own]}, {other: self._theirs[other]}


def no_game_for_two(fact: str) -> InputError:
    return InputError(
        f"An opponent needs a PettingZoo game of two agents, and this environment {fact}.",
        "Leave --opponent out.",
    )
