"""The settings of playing an agent."""

from dataclasses import dataclass

from covey.utils.settings import setting


@dataclass(frozen=True)
class EvaluationSettings:
    """An evaluation"""

    episodes: int = setting(10, "How many whole episodes to play.", low=1)
    seed: int = setting(0, "The same seed gives the same episodes.", low=0)
    max_steps: int = setting(
        108_000, "Cut an episode short here, in case the environment has no time limit.", low=1
    )


@dataclass(frozen=True)
class PlaybackSettings:
    """A window or a video"""

    fps: float | None = setting(
        None, "Steps shown a second. Unset: the environment's own pace.", low=0.1, high=1000
    )
