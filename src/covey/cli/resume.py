"""`covey resume`"""

import time
from typing import Any

import click

from covey.cli.options import env_args_option, eval_env_args_option, flags_for, given, pairs_option
from covey.config.settings import RunSettings
from covey.runtime.settings import CentralSettings, ClusterSettings


@click.command("resume")
@click.argument("path", metavar="RUN")
@click.option("--steps", metavar="N", help="The new total: 500000, 500k or 5e5.")
@click.option("--time", metavar="N", help="Train for this much longer: 90, 90s, 15m or 2h.")
@click.option("--workers", metavar="N", help="Worker processes. Unset: as many as it had.")
@flags_for(RunSettings, "target_score", "demos", "track")
@flags_for(CentralSettings, "device")
@flags_for(ClusterSettings, "cluster")
@click.option("--env", metavar="ENV", help="The run's environment, if it has moved.")
@env_args_option
@eval_env_args_option
@click.option("--encoder", metavar="FILE.py:NAME", help="Its encoder, if that has moved.")
@click.option("--bonus", metavar="FILE.py:NAME", help="Its bonus, if that has moved.")
@click.option("--method", metavar="FILE.py:NAME", help="Its method, if that has moved.")
@pairs_option("--set", "settings", "A new value for a setting, such as lr. May repeat.")
def resume_command(
    path: str,
    env: str | None,
    env_args: dict[str, Any],
    settings: dict[str, Any],
    **flags: str | None,
) -> None:
    """Continue a run from its last checkpoint, or extend one that has finished.

    RUN may also be the folder of `covey train --seeds`, whose seeds are then all finished.
    """
    started = time.monotonic()
    from covey.trainer.resuming import relaunch

    relaunch(path, env, env_args, settings | given(flags), started=started)
