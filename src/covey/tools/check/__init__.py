"""`covey check`: play an environment briefly, and say what would break or slow training."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from gymnasium.vector import VectorEnv

from covey.config.width import trial_width
from covey.envs.games.game import Game
from covey.envs.games.lineup import lineup_of
from covey.envs.source import EnvLike, find_source
from covey.envs.vector.single import as_single
from covey.errors import InputError
from covey.tools.check.diagnoses import (
    diagnose_cost,
    diagnose_episodes,
    diagnose_repeatability,
    diagnose_spaces,
)
from covey.tools.check.findings import Checkup, Finding, Findings
from covey.tools.check.play import Player
from covey.utils.seeding import seeded_globals
from covey.utils.user_code import describe_failure

__all__ = ["Checkup", "Finding", "check"]

_STEPS, _SECONDS = 3000, 5.0  # whichever comes first
_REPLAYED_STEPS = 200


def check(env: EnvLike, env_args: Mapping[str, Any]) -> Checkup:
    """Play random legal actions in one copy, then the same ones in a second."""
    source, findings = find_source(env, env_args), Findings()
    width = trial_width(source, {})
    with seeded_globals(0), closing(source.make_checked(width=width)) as built:
        try:
            first = as_single(built)
        except InputError as error:
            findings.problem("spaces", error.cause, error.cure)
            return Checkup(source.name, "a vector", [*source.notes], findings.sorted())
        spaces = f"observations {first.observation_space}, actions {first.action_space}"
        if not diagnose_spaces(first, findings):
            return Checkup(source.name, spaces, [*source.notes], findings.sorted())
        played = Player(first, findings).play(_STEPS, _SECONDS)
        diagnose_episodes(first, played, findings)
        if isinstance(built, Game) and not played.failed:
            _read_every_seat(built, findings)

    facts = [*source.notes]
    envs = built.num_envs if isinstance(built, VectorEnv) else 1
    if isinstance(built, Game):
        envs, seat = len(built.spaces), next(iter(built.spaces))
        facts.append(f"It is a game of {envs} agents. {seat} was played, among random players.")
    elif first is not built:
        facts.append(f"It is a vector of {envs:,} environments. One at a time was played.")
    if played.steps:
        facts.append(diagnose_cost(played, envs, findings))
    if played.steps and not played.failed:
        with seeded_globals(0), closing(as_single(source.make_checked(width=width))) as second:
            script = played.actions[:_REPLAYED_STEPS]
            replayed = Player(second, Findings()).play(len(script), _SECONDS, script)
        diagnose_repeatability(played, replayed, findings)
    if played.has_mask:
        facts.append("It has an action mask, so training will take legal actions only.")
    return Checkup(source.name, spaces, facts, findings.sorted())


def _read_every_seat(game: Game, findings: Findings) -> None:
    try:
        lineup_of(game, judges_rivalry=False)
    except InputError as error:
        findings.problem("seats", error.cause, error.cure)
    except Exception as error:
        findings.problem("seats", f"A game failed: {describe_failure(error)}.", "Fix that.")
