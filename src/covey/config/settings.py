"""The settings that belong to a run, whatever its method."""

from dataclasses import dataclass
from typing import Any

from covey.config import presets
from covey.errors import SettingError
from covey.storage.folder import EPISODE_COLUMNS
from covey.utils.budget import SHARES
from covey.utils.settings import key_setting, names, seconds, setting

_MOST_INFO_FIELDS = 16


@dataclass(frozen=True)
class RunSettings:
    """The run"""

    method: str | None = setting(
        None, "See `covey list methods`, or give file.py:Name. Unset: chosen for the task."
    )
    preset: str = setting(presets.DEFAULT, "Settings to start from: see `covey list presets`.")
    workers: int | None = key_setting(
        None, "Worker processes. Unset: chosen from the spaces and the cores.", low=1, high=1024
    )
    envs_per_worker: int = key_setting(
        8, "Environments that each worker steps.", low=1, high=1_000_000
    )
    sync: str | None = setting(
        None,
        "How workers share what they learn. Unset: the method's own way.",
        choices=("local", "hogwild", "lockstep", "central", "server"),
    )
    steps: int | None = key_setting(
        None, "Stop after this many steps, summed over workers: 500000, 500k or 5e5.", low=1
    )
    time: float | None = setting(
        None, "Stop after this long: 90, 90s, 15m or 2h.", above=0, parse=seconds
    )
    target_score: float | None = setting(
        None, "Stop once the last 20 episodes average this much, and the saved agent does too."
    )
    patience: int | None = setting(
        None,
        "Wind down once the score has not risen for this many steps, nor for the last 40% of the "
        "run. 0 keeps to a fixed budget.",
        low=0,
    )
    survey: bool | None = setting(
        None, "Play at random before the run, to choose its defaults. Unset: true."
    )
    follow_budget: tuple[str, ...] = setting(
        (),
        "The step counts that shrink to fit a short budget. schedule_steps also stretches to a "
        "long one. Unset: those that you have not given.",
        choices=tuple(SHARES),
        parse=names,
    )
    seed: int | None = setting(None, "Seeds weights, episodes and actions. Unset: random.", low=0)
    init_from: str | None = setting(None, "Start from the agent in this run folder or model file.")
    encoder: str | None = setting(None, "Your own encoder, as file.py:Name.")
    encoder_args: dict[str, Any] | None = setting(None, "Arguments for that encoder.")
    bonus: str | None = setting(None, "An exploration bonus: cts, pixel-counts or file.py:Name.")
    bonus_args: dict[str, Any] | None = setting(None, "Arguments for that bonus.")
    demos: str | None = setting(
        None,
        "Demonstrations to learn from: FILE.npz or a Minari id.",
        parse=lambda text: None if text == "none" else text,
    )
    self_play: bool | None = setting(
        None, "Play a game against past selves. Unset: if it is zero-sum."
    )
    snapshot_every: int | None = setting(
        None, "Keep a copy of the agent every this many steps.", low=1
    )
    eval_every: int | None = setting(
        None, "Evaluate the agent every this many steps, in a process of its own.", low=1
    )
    eval_episodes: int = setting(10, "Episodes in each of those evaluations.", low=1)
    eval_env_args: dict[str, Any] | None = setting(
        None, "Arguments that the environment gets in evaluations alone, which they turn on."
    )
    track: tuple[str, ...] | None = setting(
        None,
        "Send the settings, the metrics and the final agent to these trackers.",
        choices=("mlflow", "wandb"),
        parse=lambda text: None if text == "none" else names(text),
    )
    log_info: tuple[str, ...] = setting(
        (), "Fields of each episode's last `info` to record.", parse=names
    )

    def __post_init__(self) -> None:
        for part in ("encoder", "bonus"):
            if getattr(self, f"{part}_args") and not getattr(self, part):
                raise SettingError(
                    f"{part}_args",
                    f"{part}_args has no {part} to go to.",
                    f"Name one with --{part}.",
                )
        columns = [*EPISODE_COLUMNS, *self.log_info]
        if len(set(columns)) < len(columns) or len(self.log_info) > _MOST_INFO_FIELDS:
            raise SettingError(
                "log_info",
                f"log_info takes up to {_MOST_INFO_FIELDS} different names, none of which is a "
                f"column of episodes.csv already ({', '.join(EPISODE_COLUMNS)}).",
            )
