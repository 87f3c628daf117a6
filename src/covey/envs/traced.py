"""`Envs` whose observations come with their memory traces."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from covey.envs.interfaces import Envs, Step
from covey.spaces.traces import Traces, begin


class TracedEnvs:
    def __init__(self, envs: Envs, traces: Traces) -> None:
        self._envs, self._traces = envs, traces
        self.observations = traces(envs.observations, None)
        self._no_finals = {name: rows[:0] for name, rows in self.observations.items()}

    def step(self, actions: NDArray[Any]) -> Step:
        step, before = self._envs.step(actions), self.observations["obs"]
        self.observations, finals = self._traces(self._envs.observations, before), self._no_finals
        if (ended := step.terminated | step.truncated).any():
            finals = self._traces(step.final_observations, before[ended])
        if step.reset.any():
            self._forget(step.reset)
        return step._replace(final_observations=finals)

    def snapshot(self) -> dict[str, Any]:
        return {"envs": self._envs.snapshot(), "memory": self.observations["obs"].copy()}

    def restore(self, saved: Mapping[str, Any], seconds: float | None) -> dict[int, str]:
        fresh = self._envs.restore(saved["envs"], seconds)
        self.observations = self._traces(self._envs.observations, None)
        self.observations["obs"][:] = saved["memory"]
        self._forget(list(fresh))
        return fresh

    def close(self) -> None:
        self._envs.close()

    def _forget(self, rows: Any) -> None:
        self.observations["obs"][rows] = begin(self._traces.features(self._envs.observations)[rows])
