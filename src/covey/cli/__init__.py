"""The `covey` command: parse, call the Python API, print.

PyTorch is imported inside the commands that need it, so that `--help` answers at once.
"""

import signal
import sys
from typing import NoReturn

import click

from covey.cli.check import check_command
from covey.cli.evaluate import eval_command
from covey.cli.export import export_command
from covey.cli.listing import list_command
from covey.cli.report import report_command
from covey.cli.resume import resume_command
from covey.cli.sweep import sweep_command
from covey.cli.train import train_command
from covey.cli.watch import watch_command
from covey.errors import InputError, RunFailed
from covey.version import __version__

_FAILED, _BAD_INPUT, _SIGNALLED = 1, 2, 128


class _Commands(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == train_command.name:
            from covey.legacy import translate

            own = [flag for each in train_command.params for flag in each.opts if flag[0] == "-"]
            if translation := translate(args[1:], own):
                click.echo("\n".join(translation.lines), err=True)
                args = translation.command
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Commands,
    commands=[
        *(train_command, resume_command, eval_command, watch_command, export_command),
        *(report_command, sweep_command, check_command, list_command),
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="covey")
def covey() -> None:
    """Train reinforcement-learning agents with parallel actor-learners, on your CPU."""
    from covey.system import collect_garbage_seldom, keep_freed_memory

    keep_freed_memory()
    collect_garbage_seldom()


def main() -> NoReturn:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(_SIGNALLED + received))
    try:
        sys.exit(covey.main(prog_name="covey", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(_BAD_INPUT)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "covey"
        _fail(f"{error.format_message()} See `{command} --help`.", _BAD_INPUT)
    except InputError as error:
        _fail(str(error), _BAD_INPUT)
    except (RunFailed, OSError) as error:
        _fail(str(error), _FAILED)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"covey: {message.rstrip()}", err=True)
    sys.exit(status)
