"""`covey watch`: the game beside what the agent makes of it, in a window or a video."""

import os
from pathlib import Path

from covey.inference.agent import Agent
from covey.inference.evaluation import Evaluation
from covey.inference.loading import own_copy
from covey.inference.seating import Opponent, find_opponent, is_deterministic
from covey.inference.settings import EvaluationSettings, PlaybackSettings
from covey.tools.watch.viewing import WatchRequest, view
from covey.utils.settings import build


def watch(
    agent: Agent | str | os.PathLike[str],
    video: str | os.PathLike[str] | None = None,
    *,
    episodes: int = 1,
    seed: int = EvaluationSettings.seed,
    max_steps: int = EvaluationSettings.max_steps,
    deterministic: bool | None = None,
    opponent: Opponent = None,
    fps: float | None = None,
    panel: bool = True,
) -> Evaluation:
    """Show the episodes that `evaluate` would play, and return how they went.

    Args:
        agent: An `Agent`, or a run folder or model file.
        video: An .mp4 or .gif file to write. Without one, a window opens.
        fps: Steps shown a second. By default, the environment's own pace.
        panel: Show the score, the value and the actions' chances beside the game.
    """
    own = own_copy(agent)
    request = WatchRequest(
        build(EvaluationSettings, {"episodes": episodes, "seed": seed, "max_steps": max_steps}),
        deterministic=deterministic,
        opponent=opponent,
        video=None if video is None else Path(video),
        fps=build(PlaybackSettings, {"fps": fps}).fps,
        has_panel=panel,
    )
    games = list(view(lambda: own, request))
    return Evaluation.of(games, is_deterministic(own, find_opponent(opponent), deterministic))
