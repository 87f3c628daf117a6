"""`covey sweep`"""

from functools import partial
from pathlib import Path
from typing import Any

import click

from covey.cli.options import echo, given, pairs_option
from covey.cli.train import training_options
from covey.errors import InputError, require_extra
from covey.utils.terminal import shell_word


@click.command("sweep")
@click.option("--trials", required=True, type=click.IntRange(1), metavar="N", help="In all.")
@pairs_option(
    "--search", "search", "KEY=LOW..HIGH or KEY=A,B,C. May repeat. Unset: the method's own.", str
)
@click.option("--jobs", type=click.IntRange(1, 1024), metavar="N", help="Trials at a time.")
@click.option("--out", metavar="DIR", help="The sweep's folder. If it holds one, that goes on.")
@click.option("--seeds", metavar="1-3", help="Judge each trial by its mean over these.")
@training_options
def sweep_command(
    env: str | None,
    trials: int,
    search: dict[str, str],
    jobs: int | None,
    out: str | None,
    seeds: str | None,
    config: str | None,
    env_args: dict[str, Any],
    settings: dict[str, Any],
    **flags: str | None,
) -> None:
    """Search for good settings on ENV. The flags of `covey train` apply to each trial."""
    require_extra("covey sweep", "sweep", "optuna")
    from covey.config.layers import overlay
    from covey.storage.config_file import ConfigFile
    from covey.tools.sweep import Sweep, sweep
    from covey.trainer.several_seeds import read_seeds

    settings |= given(flags)
    file = ConfigFile() if config is None else ConfigFile.read(Path(config))
    if not (env := env or file.env):
        raise InputError("Name an environment, as in: covey sweep CartPole-v1 --trials 20")
    if seeds is not None and "seed" in settings:
        raise InputError("Give --seed or --seeds, not both.")
    request = Sweep(
        env,
        {**file.env_args, **env_args},
        settings,
        {k: v for k, v in overlay(file.settings, settings).items() if k not in settings},
        file.inherited(settings),
        search,
        [] if seeds is None else read_seeds(seeds),
    )
    with file.blamed([*settings, *search]):
        best = sweep(request, trials, jobs, Path(out) if out else None, partial(echo, err=True))
    echo(f"To train with the best settings: covey train --config {shell_word(str(best))}")
