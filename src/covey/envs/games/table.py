"""One game in training: what each seat sees, and the transitions that its moves make."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.envs.failures import FAILURES, rebuild, report
from covey.envs.games.game import Game, Turn
from covey.envs.interfaces import OnFailure
from covey.spaces import MASK, MaskReader, ObservationReader, Observations, Spaces
from covey.spaces.traces import Traces
from covey.utils.heartbeat import heartbeat
from covey.utils.seeding import Stream, derive_seed


class Transition(NamedTuple):
    """From one of a seat's turns to its next. Observations are batches of one."""

    observations: Observations
    next_observations: Observations
    actions: NDArray[Any]
    log_probs: float
    rewards: float
    terminated: bool
    truncated: bool


class TurnReader:
    """From a team's turns to what its policy takes."""

    def __init__(self, spaces: Spaces, has_traces: bool) -> None:
        self._reader, self._read_mask = (
            ObservationReader(spaces.observation),
            MaskReader(spaces.action),
        )
        self._traces = Traces(spaces.observation) if has_traces else None
        self._anything = np.ones((1, self._read_mask.size), bool)

    def __call__(self, turn: Turn, before: Observations | None) -> Observations:
        seen = self._reader.read_one(turn.observation)
        for name, row in seen.items():
            if row.dtype == np.float32 and not np.isfinite(row).all():
                raise FloatingPointError(f"The environment returned NaN or infinity in {name}.")
        if self._traces:
            seen = self._traces(seen, before["obs"] if before else None)
        if self._read_mask.size:
            mask = turn.mask
            legal = self._anything if mask is None else self._read_mask(mask, turn.has_ended)[None]
            seen[MASK] = legal
        return seen


class Table:
    """Given `on_failure`, a game that fails is rebuilt, and loses only its open moves."""

    def __init__(
        self,
        make_game: Callable[[int], Game],
        readers: Mapping[str, TurnReader],
        index: int,
        seed: int,
        on_failure: OnFailure | None,
    ) -> None:
        self._make_game, self._readers, self._on_failure = make_game, readers, on_failure
        self.game, self.index, self._seed, self._games = make_game(index), index, seed, 0
        self.shown: dict[str, Observations] = {}
        """The latest that each seat has seen, while it is in the game."""
        self.moves: dict[str, tuple[NDArray[Any], float]] = {}
        """The actions to learn from, and their log-probabilities, until their outcome is known."""
        self.last_turn: Turn | None = None
        self.is_lost = False
        """Whether a failure ended the game."""

    def begin(self) -> None:
        try:
            self._reset()
        except FAILURES as error:
            self._recover(error)

    def step(self, actions: Mapping[str, Any]) -> list[tuple[str, Transition]]:
        """The transitions that those actions complete, each with its seat."""
        try:
            return self._follow(self.game.step(actions))
        except FAILURES as error:
            self._recover(error)
            self.is_lost = True
            return []

    @heartbeat.interruptible
    def close(self) -> None:
        with suppress(*FAILURES):
            self.game.close()

    def _reset(self) -> None:
        self.shown, self.moves, self.is_lost = {}, {}, False
        self._games += 1
        seed = derive_seed(self._seed, Stream.EPISODES, self.index, self._games)
        self._follow(self.game.reset(seed))

    def _follow(self, turns: list[Turn]) -> list[tuple[str, Transition]]:
        completed = []
        for turn in turns:
            before = self.shown.pop(turn.seat, None)
            seen, self.last_turn = self._readers[turn.seat](turn, before), turn
            if before and (move := self.moves.pop(turn.seat, None)):
                step = Transition(before, seen, *move, turn.reward, turn.terminated, turn.truncated)
                completed.append((turn.seat, step))
            if not turn.has_ended:
                self.shown[turn.seat] = seen
        return completed

    def _recover(self, error: BaseException) -> None:
        def attempt() -> None:
            self.close()
            self.game = self._make_game(self.index)
            self._reset()

        report(self._on_failure, self.index, error)
        rebuild(attempt, self._on_failure, self.index)
