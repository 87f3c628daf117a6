"""Everything about a run, and the job that carries it to the workers."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from covey.config.settings import RunSettings
from covey.envs.task import Task
from covey.methods.base import Method, MethodSettings, MethodSpec
from covey.methods.registry import MethodEntry
from covey.runtime.games.collector import GameRules
from covey.runtime.job import Job
from covey.runtime.modes.registry import MODES
from covey.runtime.settings import (
    CentralSettings,
    ClusterSettings,
    RecoverySettings,
    ServerSettings,
)
from covey.storage.config_file import ConfigFile
from covey.utils.settings import flatten


@dataclass(frozen=True)
class Config:
    """Everything about a run, checked and resolved."""

    task: Task
    run: RunSettings
    method: MethodEntry
    method_settings: MethodSettings
    spec: MethodSpec
    central: CentralSettings
    recovery: RecoverySettings
    server: ServerSettings
    cluster: ClusterSettings
    notes: list[str]
    """What the user should know of how the environment is read."""
    sources: dict[str, str]
    """Where each value came from, unless it is its setting's default."""
    unused: set[str]
    """The settings that have no effect on this run."""

    @property
    def workers(self) -> int:
        return self.spec.workers

    @property
    def sync(self) -> str:
        return str(self.run.sync)

    @property
    def seed(self) -> int:
        return self.run.seed or 0

    @property
    def free_env_index(self) -> int:
        """The first that no worker's environment has."""
        return self.workers * self.run.envs_per_worker

    @property
    def is_exact(self) -> bool:
        return MODES[self.sync].is_exact

    @property
    def is_in_one_process(self) -> bool:
        """Its evaluations too."""
        return self.task.source.is_instance or (self.sync == "local" and not self.run.eval_every)

    def unscored_envs(self, method: Method) -> set[int]:
        """Those whose episodes do not count in the run's score. In a game, all count."""
        envs = range(0 if self.task.lineup else self.free_env_index)
        return {env for env in envs if not method.is_scored(env)}

    def values(self) -> dict[str, Any]:
        """Every setting that it uses or has inherited. From these, `resolve` makes it again."""
        spec = self.spec
        groups = [self.run, self.recovery, self.method_settings]
        groups += [spec.policy.network, spec.optimization, spec.bonus_settings, self.server]
        groups += [self.central] if self.sync == "central" else []
        groups += [self.cluster] if self.cluster.cluster or self.cluster.ship else []
        groups += [self.task.atari] if self.task.atari else []
        left_out = self.unused - self.sources.keys()
        return {
            n: value for group in groups for n, value in flatten(group).items() if n not in left_out
        }

    def to_text(self) -> str:
        """What config.toml holds."""
        return ConfigFile(self.task.source.name, self.task.source.args, self.values()).to_text()

    def job(self) -> Job:
        same_starts = self.method.method_class.wants_same_starts(self.method_settings)
        task, run, game = self.task, self.run, None
        make_envs = partial(task.make_envs, log_info=run.log_info, same_starts=same_starts)
        if task.lineup:
            game = GameRules(task.lineup.team_of, bool(run.self_play), run.log_info)
        return Job(
            make_envs=task.make_tables if game else make_envs,
            make_method=partial(self.method.build, self.spec, flatten(self.method_settings)),
            seed=self.seed,
            workers=self.workers,
            envs_per_worker=self.run.envs_per_worker,
            has_vectors=self.task.is_vector,
            step_limit=self.run.steps,
            time_limit=self.run.time,
            central=self.central,
            recovery=self.recovery,
            server=self.server,
            game=game,
        )
