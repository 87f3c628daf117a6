"""The settings that belong to a run, whatever its method."""

from dataclasses import dataclass

from covey import presets
from covey.settings import seconds, setting


@dataclass(frozen=True)
class RunSettings:
    """The run"""

    method: str = setting("a3c", "The learning method: see `covey list methods`.")
    preset: str = setting(presets.DEFAULT, "Settings to start from: see `covey list presets`.")
    workers: int | None = setting(
        None, "Worker processes. Unset: chosen from the spaces and the cores.", low=1, high=1024
    )
    envs_per_worker: int = setting(8, "Environments that each worker steps.", low=1, high=4096)
    sync: str | None = setting(
        None,
        "How workers share what they learn. Unset: local for one worker, else hogwild.",
        choices=("local", "hogwild"),
    )
    steps: int | None = setting(
        None, "Stop after this many steps, summed over workers: 500000, 500k or 5e5.", low=1
    )
    time: float | None = setting(
        None, "Stop after this long: 90, 90s, 15m or 2h.", above=0, parse=seconds
    )
    target_score: float | None = setting(None, "Stop once the last 20 episodes average this much.")
    seed: int | None = setting(None, "Seeds weights, episodes and actions. Unset: random.", low=0)
    snapshot_every: int | None = setting(
        None, "Keep a copy of the agent every this many steps.", low=1
    )


@dataclass(frozen=True)
class EvaluationSettings:
    """An evaluation"""

    episodes: int = setting(10, "How many whole episodes to play.", low=1)
    seed: int = setting(0, "The same seed gives the same episodes.", low=0)
    max_steps: int = setting(
        108_000, "Cut an episode short here, in case the environment has no time limit.", low=1
    )
