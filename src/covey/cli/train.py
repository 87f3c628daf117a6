"""`covey train`"""

import gc
import time
from typing import Any

import click

from covey.cli.options import (
    env_args_option,
    eval_env_args_option,
    flags_for,
    given,
    pairs_option,
    together,
)
from covey.config.settings import RunSettings
from covey.runtime.settings import CentralSettings, ClusterSettings

training_options = together(
    click.argument("env", required=False),
    flags_for(RunSettings, "method", "workers", "envs_per_worker", "steps", "time", "target_score"),
    flags_for(RunSettings, "seed", "preset", "init_from", "sync", "encoder", "bonus"),
    flags_for(RunSettings, "demos", "track"),
    flags_for(CentralSettings, "device"),
    flags_for(ClusterSettings, "cluster"),
    click.option("--gamma", metavar="N", help="Short for --set gamma=N: the discount."),
    click.option("--lr", metavar="N", help="Short for --set lr=N: the learning rate."),
    click.option("--config", metavar="FILE", help="Settings in TOML, such as a run's config.toml."),
    env_args_option,
    eval_env_args_option,
    pairs_option("--set", "settings", "Any setting in `covey list settings`. May repeat."),
)


@click.command("train")
@training_options
@click.option("--seeds", metavar="1-5", help="Train once for each of these, into OUT/seed-N.")
@click.option("--out", metavar="DIR", help="The run folder. Unset: a new one under runs/.")
def train_command(
    env: str | None,
    out: str | None,
    config: str | None,
    seeds: str | None,
    env_args: dict[str, Any],
    settings: dict[str, Any],
    **flags: str | None,
) -> None:
    """Train an agent on ENV.

    ENV is a Gymnasium id such as CartPole-v1 or ALE/Pong-v5, or a class or factory named as
    file.py:Name or package.module:Name. Flags override --config, which overrides --preset.
    """
    started = time.monotonic()
    gc.disable()
    from covey.trainer.several_seeds import train_seeds
    from covey.trainer.training import launch

    gc.freeze()  # what was imported is not garbage
    gc.enable()
    settings |= given(flags)
    if seeds is None:
        launch(env, env_args, settings, config, out, started=started)
    else:
        train_seeds(env, seeds, out=out, config=config, env_args=env_args, settings=settings)
