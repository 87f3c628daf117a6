"""An environment together with its preprocessing: what a run trains on and an agent plays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym

from covey.envs.atari.rules import Rules
from covey.envs.atari.settings import AtariSettings
from covey.envs.atari.stock import make_stock_game
from covey.envs.batch import EnvBatch
from covey.envs.fitting import in_order
from covey.envs.games.lineup import Lineup
from covey.envs.games.table import Table, TurnReader
from covey.envs.interfaces import Envs, OnFailure
from covey.envs.live import LiveEnvs
from covey.envs.source import EnvSource
from covey.envs.traced import TracedEnvs
from covey.envs.vector.batch import VectorBatch
from covey.spaces import Spaces
from covey.spaces.traces import Traces


@dataclass(frozen=True)
class Task:
    source: EnvSource
    raw_spaces: Spaces
    atari: AtariSettings | None
    is_masked: bool = False
    """Whether its first observation came with an action mask."""
    is_simulation: bool = False
    fingerprint: str = ""
    is_vector: bool = False
    has_traces: bool = False
    attributes: frozenset[str] | None = None
    """Those that a callback may set, if they are known."""
    lineup: Lineup | None = None

    def make_envs(
        self,
        indices: range,
        seed: int,
        on_failure: OnFailure | None = None,
        live: LiveEnvs | None = None,
        log_info: Sequence[str] = (),
        same_starts: bool = False,
    ) -> Envs:
        """Training's batch."""
        envs: Envs
        tracking = (live or LiveEnvs()).tracking
        if self.is_vector:
            make = partial(tracking(partial(self.source.make, width=len(indices))), indices.start)
            envs = VectorBatch(make, self.raw_spaces, indices, seed, on_failure, log_info)
        else:
            make_one = tracking(self._maker())
            envs = EnvBatch(make_one, indices, seed, on_failure, log_info, same_starts)
        return TracedEnvs(envs, Traces(self.raw_spaces.observation)) if self.has_traces else envs

    def make_tables(
        self, indices: range, seed: int, on_failure: OnFailure | None, live: LiveEnvs | None = None
    ) -> list[Table]:
        """What takes its place for a game."""
        assert self.lineup
        teams = [TurnReader(spaces, self.has_traces) for spaces in self.lineup.spaces]
        readers = {seat: teams[team] for seat, team in self.lineup.team_of.items()}
        make = (live or LiveEnvs()).tracking(self.source.make)
        return [Table(make, readers, index, seed, on_failure) for index in indices]

    def _maker(self) -> Callable[[int], gym.Env[Any, Any]]:
        """Atari games take the fast path."""
        if self.atari is None:
            return lambda index: in_order(self.source.make(index), self.raw_spaces)
        # These need the extra, and Numba is slow to load.
        from covey.envs.atari.fast import FastAtari
        from covey.envs.atari.stacked import StackedGame

        rules, settings = Rules.of(self.source, self.atari), self.atari
        if not rules.suit_fast_path:
            return lambda _: StackedGame(make_stock_game(self.source, settings), settings)
        return lambda _: FastAtari(rules, settings, self.raw_spaces)


def policy_spaces(raw: Spaces, atari: AtariSettings | None, has_traces: bool) -> Spaces:
    """The spaces after preprocessing."""
    if has_traces:
        return Spaces(Traces(raw.observation).space, raw.action)
    return raw if atari is None else Spaces(atari.stack_space(raw.observation), raw.action)
