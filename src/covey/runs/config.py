"""Everything about a run, and the job that carries it to the workers."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from covey.envs.task import Task
from covey.methods.method import MethodSettings, Parts
from covey.methods.registry import MethodEntry
from covey.runs.config_file import ConfigFile
from covey.runs.settings import RunSettings
from covey.runtime.job import Job
from covey.runtime.modes import MODES
from covey.runtime.settings import (
    CentralSettings,
    ClusterSettings,
    RecoverySettings,
    ServerSettings,
)
from covey.settings import flatten


@dataclass(frozen=True)
class Config:
    """Everything about a run, checked and resolved."""

    task: Task
    run: RunSettings
    method: MethodEntry
    method_settings: MethodSettings
    parts: Parts
    central: CentralSettings
    recovery: RecoverySettings
    server: ServerSettings
    cluster: ClusterSettings
    workers: int
    sync: str
    seed: int
    notes: list[str]
    """What the user should know of how the environment is read."""

    @property
    def is_exact(self) -> bool:
        return MODES[self.sync].is_exact

    def values(self) -> dict[str, Any]:
        """Every setting by name. Given these, `resolve` makes the same config."""
        parts = self.parts
        groups = [self.run, self.recovery, self.method_settings]
        groups += [parts.blueprint.network, parts.optimization]
        groups += [parts.bonus_settings] if parts.bonus else []
        groups += [self.central] if self.sync == "central" else []
        groups += [self.server] if self.sync == "server" else []
        groups += [self.cluster] if self.cluster.cluster or self.cluster.ship else []
        groups += [self.task.atari] if self.task.atari else []
        return {name: value for group in groups for name, value in flatten(group).items()}

    def to_text(self) -> str:
        """What config.toml holds."""
        return ConfigFile(self.task.source.name, self.task.source.args, self.values()).to_text()

    def job(self) -> Job:
        same_starts = self.method.same_starts(self.method_settings)
        return Job(
            make_envs=partial(
                self.task.make_envs, log_info=self.run.log_info, same_starts=same_starts
            ),
            make_method=partial(self.method.build, self.parts, flatten(self.method_settings)),
            seed=self.seed,
            workers=self.workers,
            envs_per_worker=self.run.envs_per_worker,
            step_limit=self.run.steps,
            time_limit=self.run.time,
            central=self.central,
            recovery=self.recovery,
            server=self.server,
        )
