"""Uniformly random legal moves, and a game as one agent sees it among such players."""

from typing import Any

import gymnasium as gym
import numpy as np

from covey.envs.games.game import Game, Turn
from covey.errors import InputError
from covey.spaces import ActionDecoder, MaskReader, Spaces

_MOST_MISSED = 100  # games in a row


class RandomPlayer:
    """It stands in for an `Agent`."""

    def __init__(self, spaces: Spaces, rng: np.random.Generator | None = None) -> None:
        self._decode, self._read_mask = ActionDecoder(spaces.action), MaskReader(spaces.action)
        self._rng = rng or np.random.default_rng(0)

    def reset(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def act(self, observation: Any, deterministic: bool, mask: Any) -> Any:
        has_mask = mask is not None and self._read_mask.size
        legal = self._read_mask(mask) if has_mask else True
        return self._decode(self._decode.random(legal, self._rng)[None])[0]

    def hear(self, reward: float) -> None:
        pass


class RandomPlayers:
    """One for every seat of a game."""

    def __init__(self, game: Game, rng: np.random.Generator) -> None:
        self._players = {seat: RandomPlayer(spaces, rng) for seat, spaces in game.spaces.items()}

    def move(self, turn: Turn) -> Any:
        return self._players[turn.seat].act(turn.observation, False, turn.mask)

    def moves(self, game: Game) -> dict[str, Any]:
        return {seat: self.move(turn) for seat, turn in game.waiting.items()}


class OneSeat(gym.Env[Any, Any]):
    """The first seat, as a plain Gymnasium environment, for what surveys and checks those."""

    def __init__(self, inner: Game) -> None:
        self.inner, self.metadata = inner, inner.metadata
        self._seat, spaces = next(iter(inner.spaces.items()))
        self.observation_space, self.action_space = spaces.observation, spaces.action

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._others = RandomPlayers(self.inner, self.np_random)
        for missed in range(_MOST_MISSED):
            turn = self._own_turn(self.inner.reset(None if seed is None else seed + missed))
            if turn and not turn.has_ended:
                self._last = turn
                return turn.observation, dict(turn.info)
        raise InputError(f"{self._seat} never gets a turn.", "Take it out of possible_agents.")

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        turns = self.inner.step(self._others.moves(self.inner) | {self._seat: action})
        turn = self._last = self._own_turn(turns) or self._last._replace(reward=0, terminated=True)
        return turn.observation, turn.reward, turn.terminated, turn.truncated, dict(turn.info)

    def close(self) -> None:
        self.inner.close()

    def _own_turn(self, turns: list[Turn]) -> Turn | None:
        while not (own := [turn for turn in turns if turn.seat == self._seat]):
            if not self.inner.waiting:
                return None
            turns = self.inner.step(self._others.moves(self.inner))
        return own[0]
