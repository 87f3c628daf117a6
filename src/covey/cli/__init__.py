"""The `covey` command: parse, call the Python API, print.

PyTorch is imported inside the commands that need it, so that `--help` answers at once.
"""

import io
import signal
import sys
from typing import NoReturn

import click

from covey.cli.check import check_command
from covey.cli.evaluate import eval_command
from covey.cli.export import export_command
from covey.cli.listing import list_command
from covey.cli.options import echo
from covey.cli.report import report_command
from covey.cli.resume import resume_command
from covey.cli.sweep import sweep_command
from covey.cli.train import train_command
from covey.cli.watch import watch_command
from covey.errors import InputError, RunFailed
from covey.utils.heartbeat import heartbeat
from covey.utils.terminal import unbreakable_output
from covey.version import __version__

_FAILED, _BAD_INPUT, _SIGNALLED = 1, 2, 128


class _Commands(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == train_command.name:
            from covey.cli.compat import translate

            own = [flag for param in train_command.params for flag in param.opts if flag[0] == "-"]
            if translation := translate(args[1:], own):
                with unbreakable_output():
                    echo("\n".join(translation.lines), err=True)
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
    from covey.utils.system import collect_garbage_seldom, keep_freed_memory

    keep_freed_memory()
    collect_garbage_seldom()


def main() -> NoReturn:
    from covey.utils.processes import HANG_UPS, STOP_SIGNALS

    heartbeat.is_own_process = True
    for number in STOP_SIGNALS:
        if number not in HANG_UPS or signal.getsignal(number) != signal.SIG_IGN:  # as nohup has it
            signal.signal(number, lambda received, _: sys.exit(_SIGNALLED + received))
    if isinstance(sys.stdout, io.TextIOWrapper):  # whose encoding may have no Greek
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(covey.main(prog_name="covey", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(_BAD_INPUT)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "covey"
        if isinstance(error, click.NoSuchOption) and (cure := _as_a_setting(error)):
            _fail(f"There is no flag {error.option_name}. {cure}", _BAD_INPUT)
        _fail(f"{error.format_message()} See `{command} --help`.", _BAD_INPUT)
    except InputError as error:
        _fail(str(error), _BAD_INPUT)
    except (RunFailed, OSError) as error:
        _fail(str(error), _FAILED)


def _as_a_setting(error: click.NoSuchOption) -> str | None:
    """The right spelling, if the flag is a guess at a setting's name."""
    flags = [opt for one in error.ctx.command.params for opt in one.opts] if error.ctx else []
    if "--set" not in flags:
        return None
    from covey.cli.compat.guesses import spelling_of

    return spelling_of(error.option_name, flags)


def _fail(message: str, status: int) -> NoReturn:
    with unbreakable_output():
        echo(f"covey: {message.rstrip()}", err=True)
    sys.exit(status)
