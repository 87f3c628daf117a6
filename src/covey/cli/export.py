"""`covey export`"""

import sys
from contextlib import redirect_stdout
from typing import Any

import click

import covey
from covey.cli.options import agent_options, echo


@click.command("export")
@click.option("--onnx", "file", required=True, metavar="FILE.onnx", help="The file to write.")
@click.option("--mask", is_flag=True, help="Take a mask, though training met none.")
@click.option("--player", metavar="NAME", help="Whose policy, in a game whose agents have several.")
@agent_options
def export_command(file: str, mask: bool, player: str | None, **source: Any) -> None:
    """Write an agent as ONNX, to run without PyTorch or covey."""
    with redirect_stdout(sys.stderr):  # a plug-in may print
        agent = covey.load(**source)
        if source["env"]:
            agent.make_env().close()  # which refuses one that the agent does not fit
        sides = covey.export(agent, file, mask=mask, player=player)
    echo(f"Wrote {file}.")
    for side, values in sides.items():
        echo("\n".join(f"  {side:7}{value}" for value in values))
