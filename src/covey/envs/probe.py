"""A first look at an environment, so that one that cannot work is refused before a run starts."""

from contextlib import closing
from typing import Any, NamedTuple

import gymnasium as gym

from covey.envs.games.lineup import Lineup, lineup_of
from covey.envs.games.random_play import OneSeat
from covey.envs.goals import look_for_goals
from covey.envs.inspection import fingerprint, is_simulation, require_no_running_statistics
from covey.envs.live import attribute_names
from covey.envs.member import is_slow_to_seed, require_info
from covey.envs.source import EnvSource
from covey.envs.survey import Survey, survey
from covey.envs.vector.autoreset import UNDECLARED
from covey.envs.vector.single import OneOfVector, as_single
from covey.errors import InputError
from covey.spaces import ActionDecoder, MaskFinder, MaskReader, ObservationReader, Spaces
from covey.spaces.serialization import require_storable
from covey.utils.heartbeat import Hung, heartbeat
from covey.utils.seeding import seeded_globals
from covey.utils.user_code import describe_failure


class Probe(NamedTuple):
    spaces: Spaces
    notes: list[str]
    """What the user should know of how the environment is read."""
    is_masked: bool
    is_simulation: bool
    fingerprint: str
    width: int | None
    """Of a vector."""
    survey: Survey | None
    attributes: frozenset[str] | None
    """Of all its layers, if they can be told."""
    has_goals: bool
    """Whether its steps can be given others, in hindsight."""
    lineup: Lineup | None
    """Of a game. The rest is then of its first seat."""


def probe(source: EnvSource, is_new_run: bool = True, width: int = 1, plays: bool = False) -> Probe:
    """Build one copy, read its spaces and its first observation, play it if asked, and close it."""
    with seeded_globals(0), closing(as_single(source.make_checked(width=width))) as env:
        if is_new_run:
            require_no_running_statistics(env)
        spaces = Spaces(env.observation_space, env.action_space)
        require_storable(spaces.observation, spaces.action)
        reader, actions = ObservationReader(spaces.observation), ActionDecoder(spaces.action)
        notes = [
            f"{field.name} is left out: covey cannot learn from a {type(field.space).__name__}."
            for field in reader.left_out
        ]
        try:
            observation, info = _first_reset(env)
            require_info(info)
            mask = MaskFinder(env)(observation, info)
            lineup = lineup_of(env.inner, is_new_run) if isinstance(env, OneSeat) else None
        except InputError:
            raise
        except (Exception, Hung) as error:
            raise InputError(
                f"{source.name} could not be {'played' if isinstance(env, OneSeat) else 'reset'}: "
                f"{describe_failure(error)}.",
                "Fix that first.",
            ) from error
        reader.write(observation, reader.allocate(1), 0)
        is_masked = mask is not None and bool(actions.choices)
        if is_masked:
            MaskReader(spaces.action)(mask)
            notes.append("The environment has an action mask, so only legal actions are taken.")
        if isinstance(env, OneOfVector) and not env.vector.declares_mode:
            env.vector.try_guessed_mode()
            notes.append(UNDECLARED)
        digest = fingerprint(env, source.maker, source.args)
        found = int(env.inner.num_envs) if isinstance(env, OneOfVector) else None
        has_goals, on_goals = (False, []) if lineup else look_for_goals(env, observation)
        notes += [lineup.describe()] if lineup else on_goals
        played = survey(env, len(lineup.team_of) if lineup else found or 1) if plays else None
        facts = is_masked, is_simulation(env), digest, found, played
        return Probe(spaces, notes, *facts, attribute_names(env), has_goals, lineup)


@heartbeat.interruptible
def _first_reset(env: gym.Env[Any, Any]) -> tuple[Any, dict[str, Any]]:
    return env.reset(seed=None if is_slow_to_seed(env) else 0)
