"""`covey eval`"""

import json
import sys
from contextlib import redirect_stdout
from typing import Any

import click

import covey
from covey.cli.options import env_args_option, flags_for, given
from covey.runs.settings import EvaluationSettings

_JSON_FIELDS = ("episodes", "mean", "std", "scores", "lengths", "deterministic")


@click.command("eval")
@click.argument("path", metavar="RUN_OR_MODEL")
@flags_for(EvaluationSettings, "episodes", "seed", "max_steps")
@click.option(
    "--deterministic/--sample",
    default=None,
    help="Take the likeliest action, or draw one. Unset: sample on Atari only.",
)
@click.option("--best", is_flag=True, help="Use the run's best agent, not its latest.")
@click.option("--env", metavar="ENV", help="Play this environment, not the one trained on.")
@env_args_option
@click.option("--encoder", metavar="FILE.py:NAME", help="The encoder that it was trained with.")
@click.option("--method", metavar="FILE.py:NAME", help="Its method, if that has its own head.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON, and nothing else.")
def eval_command(
    path: str,
    deterministic: bool | None,
    best: bool,
    env: str | None,
    env_args: dict[str, Any],
    encoder: str | None,
    method: str | None,
    as_json: bool,
    **flags: str | None,
) -> None:
    """Play whole episodes with a saved agent, and print its score."""
    with redirect_stdout(sys.stderr):  # the environment may print
        agent = covey.load(
            path, best=best, env=env, env_args=env_args, encoder=encoder, method=method
        )
        result = covey.evaluate(agent, deterministic=deterministic, **given(flags))

    if cut := [length for length, cut in zip(result.lengths, result.truncated, strict=True) if cut]:
        click.echo(
            f"{len(cut)} of {result.episodes} episodes ran until a cap on their length "
            f"({max(cut):,} steps).",
            err=True,
        )
    if as_json:
        click.echo(json.dumps({name: getattr(result, name) for name in _JSON_FIELDS}))
    else:
        click.echo(
            f"Score {result.mean:,.2f} +/- {result.std:,.2f} over {result.episodes} episodes "
            f"(lowest {min(result.scores):,.2f}, highest {max(result.scores):,.2f}), "
            f"with {'deterministic' if result.deterministic else 'sampled'} actions."
        )
