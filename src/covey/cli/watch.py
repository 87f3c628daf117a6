"""`covey watch`"""

from functools import partial
from pathlib import Path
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
from covey.errors import InputError
from covey.inference.settings import EvaluationSettings, PlaybackSettings
from covey.utils.settings import build


@click.command("watch")
@click.option("--video", metavar="FILE.mp4|FILE.gif", help="Write this, and open no window.")
@click.option("--follow", is_flag=True, help="Take up new weights while the run trains.")
@click.option("--episodes", metavar="N", help="Unset: one in a video, and no end in a window.")
@flags_for(EvaluationSettings, "seed", "max_steps")
@flags_for(PlaybackSettings, "fps")
@click.option("--panel/--no-panel", default=True, help="Show the agent's view beside the game.")
@sampling_option
@opponent_option
@agent_options
def watch_command(
    video: str | None,
    follow: bool,
    panel: bool,
    deterministic: bool | None,
    opponent: str | None,
    **flags: Any,
) -> None:
    """Show an agent playing, with its action probabilities and value."""
    from covey.storage.folder import RunFolder
    from covey.tools.watch.viewing import WatchRequest, view

    asked = given({name: flags.pop(name) for name in ("episodes", "seed", "max_steps", "fps")})
    run = Path(flags["path"])
    if follow and run.is_file():
        raise InputError(f"--follow needs a run folder, but {run} is a file.", "Give its folder.")
    viewing = WatchRequest(
        build(EvaluationSettings, {"episodes": 1} | asked),
        is_endless=video is None and "episodes" not in asked,
        deterministic=deterministic,
        video=None if video is None else Path(video),
        fps=build(PlaybackSettings, asked).fps,
        followed=RunFolder(run).agent(flags["best"]) if follow else None,
        opponent=opponent,
        has_panel=panel,
        say=echo,
    )
    for number, outcome in enumerate(view(partial(covey.load, **flags), viewing), 1):
        echo(f"Episode {number}: score {outcome.score:,.2f} in {outcome.length:,} steps.")
