"""`covey eval`"""

import json
import statistics
import sys
from contextlib import redirect_stdout
from typing import Any

import click

import covey
from covey.cli.options import (
    agent_options,
    echo,
    flags_for,
    given,
    opponent_option,
    sampling_option,
)
from covey.inference.settings import EvaluationSettings

_JSON_FIELDS = ("episodes", "mean", "std", "scores", "lengths", "deterministic")
_GAME_FIELDS = ("wins", "draws", "losses", "seats")


@click.command("eval")
@flags_for(EvaluationSettings, "episodes", "seed", "max_steps")
@sampling_option
@opponent_option
@agent_options
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, and nothing else.")
def eval_command(deterministic: bool | None, as_json: bool, **flags: Any) -> None:
    """Play whole episodes with a saved agent, and print its score."""
    plan = {name: flags.pop(name) for name in ("episodes", "seed", "max_steps", "opponent")}
    with redirect_stdout(sys.stderr):  # the environment may print
        agent = covey.load(**flags)
        result = covey.evaluate(agent, deterministic=deterministic, **given(plan))

    if cut := [length for length, cut in zip(result.lengths, result.truncated, strict=True) if cut]:
        echo(
            f"{len(cut)} of {result.episodes} episodes ran until a cap on their length "
            f"({max(cut):,} steps).",
            err=True,
        )
    if as_json:
        names = _JSON_FIELDS + _GAME_FIELDS * bool(result.seats)
        echo(json.dumps({name: getattr(result, name) for name in names}))
    else:
        echo(
            f"Score {result.mean:,.2f} +/- {result.std:,.2f} over {result.episodes} episodes "
            f"(lowest {min(result.scores):,.2f}, highest {max(result.scores):,.2f}), "
            f"with {'deterministic' if result.deterministic else 'sampled'} actions."
        )
    for seat in dict.fromkeys(result.seats):
        own = [
            margin for margin, its in zip(result.margins, result.seats, strict=True) if its == seat
        ]
        wins, draws = sum(margin > 0 for margin in own), own.count(0)
        echo(f"As {seat}: won {wins}, drew {draws}, lost {len(own) - wins - draws}.", err=as_json)
    if agent._model.atari:
        gained, lost = statistics.fmean(result.gained), statistics.fmean(result.lost)
        echo(f"Reward gained {gained:,.2f} and lost {lost:,.2f}, on average.", err=as_json)
