"""Playing several games at once, to make rollouts of the learner's moves."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from covey.data.metrics import Metrics
from covey.envs.games.random_play import RandomPlayers
from covey.envs.games.table import Table, Transition
from covey.envs.interfaces import Episode, logged_value
from covey.exploration.noise import ColoredNoise
from covey.methods.base import Method
from covey.methods.teams import TeamRollouts
from covey.nets import Actor
from covey.runtime.collector import Experience
from covey.runtime.games.packing import pack
from covey.runtime.games.pool import PastSelf, Pool
from covey.spaces import ActionDecoder


class Opponent(Enum):
    LATEST = auto()
    PAST = auto()
    RANDOM = auto()


_SHARES = {Opponent.LATEST: 0.4, Opponent.PAST: 0.3, Opponent.RANDOM: 0.3}
"""Of self-play's games. Random ones give the score, and positions that no good player reaches."""
_OPENING = 3
"""The most random moves that open a game against the learner itself, so that it meets good play
from positions that it would not choose."""
_RIVAL_GAMES = 2  # for each table, before the next rival


class GameRules(NamedTuple):
    team_of: Mapping[str, int]
    is_self_play: bool
    log_info: Sequence[str]


class _Match(NamedTuple):
    """Who is playing a table's game."""

    opponent: Opponent
    seat: str
    """The learner's. The opponent has every other."""
    rival: PastSelf | None
    opening: int = 0


class GameCollector:
    """It stands in for a `Collector`. An opponent's moves are no steps, and teach nothing."""

    idle_rows = 0

    def __init__(
        self, tables: Sequence[Table], rules: GameRules, method: Method, noise: ColoredNoise
    ) -> None:
        self._tables, self._rules, self._teams, self._noise = tables, rules, method.teams, noise
        self._spaces = [team.spec.policy.spaces for team in self._teams]
        self._decoders = [ActionDecoder(spaces.action) for spaces in self._spaces]
        self._rng = np.random.Generator(noise.bit_generator)  # the same stream, never colored
        self._random = RandomPlayers(tables[0].game, self._rng)
        self._pool = Pool(self._teams, self._rng) if rules.is_self_play else None
        self._matches: dict[Table, _Match] = {}
        self._rival_games = 0
        self._done: list[tuple[Table, str, Transition]] = []

    def close(self) -> None:
        for table in self._tables:
            table.close()

    def metrics(self) -> Metrics:
        return {"rating": self._pool.rating} if self._pool else {}

    def snapshot(self) -> dict[str, Any]:
        return self._noise.snapshot() | {"pool": self._pool and self._pool.snapshot()}

    def restore(self, saved: Mapping[str, Any], seconds: float | None) -> list[str]:
        self._noise.restore(saved)
        if self._pool and saved["pool"]:
            self._pool.restore(saved["pool"])
        return ["a game's state cannot be saved"] * len(self._tables)

    def __call__(self, run_step: int, length: int | None = None) -> Experience:
        rows = length or self._teams[0].settings.rollout_steps
        size, actors = rows * len(self._tables), [team.actor(run_step) for team in self._teams]
        if pool := self._pool:
            pool.grow(run_step)
            if not pool.rival or self._rival_games >= _RIVAL_GAMES * len(self._tables):
                self._rival_games = 0
                pool.change_rival()
        episodes: list[tuple[int, Episode]] = []
        while len(self._done) < size:
            for table in self._tables:
                if table not in self._matches:
                    table.begin()
                    self._matches[table] = self._draw_match()
            for table, actions in self._decide(actors).items():
                self._done += [(table, *pair) for pair in table.step(actions)]
                if table.is_lost:
                    self._cut_short(table)
                elif not table.game.waiting and (episode := self._finish(table)):
                    episodes.append((min(size, len(self._done)), episode))

        runs = [defaultdict[object, list[Transition]](list) for _ in self._teams]
        for table, seat, transition in self._done[:size]:
            runs[self._rules.team_of[seat]][table, seat].append(transition)
        del self._done[:size]
        rollouts = [
            pack(own.values(), spaces, rows, len(self._tables))
            for own, spaces in zip(runs, self._spaces, strict=True)
        ]
        rollout: Any = TeamRollouts(rollouts) if rollouts[1:] else rollouts[0]
        return Experience(rollout, episodes)

    def _draw_match(self) -> _Match:
        if not self._pool:
            return _Match(Opponent.LATEST, "", None)
        opponent = list(_SHARES)[self._rng.choice(len(_SHARES), p=list(_SHARES.values()))]
        seat = list(self._rules.team_of)[self._rng.integers(len(self._rules.team_of))]
        opening = int(self._rng.integers(_OPENING + 1)) if opponent is Opponent.LATEST else 0
        return _Match(opponent, seat, self._pool.rival, opening)

    def _decide(self, actors: Sequence[Actor]) -> dict[Table, dict[str, Any]]:
        """An action for every seat that is waiting. Each network runs once."""
        actions: dict[Table, dict[str, Any]] = {table: {} for table in self._tables}
        batches = defaultdict[tuple[Opponent, int], list[tuple[Table, str]]](list)
        for table, match in self._matches.items():
            for seat, turn in table.game.waiting.items():
                player = Opponent.LATEST if seat == match.seat else match.opponent
                if player is Opponent.RANDOM or table.game.length < match.opening:
                    actions[table][seat] = self._random.move(turn)
                else:
                    batches[player, self._rules.team_of[seat]].append((table, seat))

        self._noise.next_step()
        for (player, team), places in batches.items():
            shown = [table.shown[seat] for table, seat in places]
            batch = {name: np.concatenate([one[name] for one in shown]) for name in shown[0]}
            is_learner = player is Opponent.LATEST
            actor = actors[team] if is_learner or not self._pool else self._pool.actors[team]
            noise = self._noise if is_learner else self._rng
            drawn, log_probs, _ = actor.act(batch, actor.initial_state(len(shown)), noise)
            decoded = self._decoders[team](drawn)
            for row, (table, seat) in enumerate(places):
                actions[table][seat] = decoded[row]
                if is_learner:
                    table.moves[seat] = drawn[row], log_probs[row]
        return actions

    def _finish(self, table: Table) -> Episode | None:
        """In self-play only a game against random moves says anything of the score."""
        match, returns, last = self._matches.pop(table), table.game.returns, table.last_turn
        score = statistics.fmean(returns.values())
        if pool := self._pool:
            score, margin = returns.get(match.seat, 0.0), table.game.margin(match.seat)
            self._rival_games += match.opponent is Opponent.PAST
            if match.opponent is Opponent.PAST and match.rival is pool.rival:
                pool.record(margin, match.rival)
            if match.opponent is not Opponent.RANDOM:
                return None
            pool.record(margin, None)
        assert last
        logged = tuple(logged_value(last.info.get(name)) for name in self._rules.log_info)
        return Episode(table.index, score, table.game.length, not last.terminated, logged)

    def _cut_short(self, table: Table) -> None:
        """No return may run on from the game that failed into the one that has replaced it."""
        table.is_lost = False
        latest = {seat: place for place, (own, seat, _) in enumerate(self._done) if own is table}
        for seat, place in latest.items():
            last = self._done[place][2]
            self._done[place] = table, seat, last._replace(truncated=not last.terminated)
