"""`covey check`"""

import sys
import warnings
from contextlib import redirect_stdout
from typing import Any

import click

from covey.cli.options import echo, env_args_option


@click.command("check")
@click.argument("env")
@env_args_option
def check_command(env: str, env_args: dict[str, Any]) -> int:
    """Play ENV briefly, and report what would break or slow training.

    The exit status is 1 if something would break it.
    """
    from covey.tools.check import check

    # The environment may print, and Gymnasium's own checks would say the same things again.
    with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
        checkup = check(env, env_args)

    echo("\n".join([f"{checkup.env}: {' '.join(checkup.spaces.split())}", *checkup.facts]))
    for breaks_training, problem, fix in checkup.findings:
        echo(f"\n{'Problem' if breaks_training else 'Warning'}: {problem}\n    Fix: {fix}")
    is_broken = any(finding.breaks_training for finding in checkup.findings)
    verdict = "It can be trained on." if checkup.findings else "Nothing wrong was found."
    echo(f"\n{'Training would fail on it.' if is_broken else verdict}")
    return int(is_broken)
