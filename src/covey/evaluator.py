"""`eval_every`: a process that evaluates the agent beside training, which never waits for it."""

import queue
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from covey.agent import Agent
from covey.envs.source import EnvSource
from covey.evaluation import evaluate
from covey.pulse import pulse
from covey.runs.config import Config
from covey.runs.incidents import Incidents
from covey.runs.model_file import Model
from covey.runtime.job import Failure
from covey.runtime.line import Line
from covey.runtime.process import AskedToEnd, ChildProcess, Ended, Event
from covey.user_code import Plugin

_MOST_PENDING = 16  # beyond this, a new agent replaces the newest that is waiting
_POLL_SECONDS = 0.05


class BackgroundEvaluator:
    """Agents reach the process as model files in `folder`, named by their step."""

    def __init__(self, config: Config, folder: Path, incidents: Incidents) -> None:
        self._folder, self._incidents = folder, incidents
        self._inbox: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._last_step = self._last_result = 0
        task = partial(
            _evaluate_each,
            folder.absolute(),
            config.task.source,
            config.parts.blueprint.plug_ins,
            config.workers * config.run.envs_per_worker,  # an env_index that training leaves free
            config.run.eval_episodes,
        )
        self._start = partial(ChildProcess, task, self._inbox.put, config.recovery.worker_timeout)
        self._process = self._start()

    def submit(self, model: Model) -> None:
        if len(pending := _pending(self._folder)) >= _MOST_PENDING:
            pending[-1].unlink()
        model.save(self._folder / f"{model.step}.safetensors")
        self._last_step = model.step

    def results(self, wait: Callable[[], bool]) -> Iterator[tuple[int, float, float]]:
        while True:
            is_awaited = self._last_step != self._last_result and wait()
            try:
                event = self._inbox.get(is_awaited, _POLL_SECONDS)
            except queue.Empty:
                if is_awaited:
                    continue
                return
            match event:
                case [step, mean, std] if step > self._last_result:  # a restart may repeat one
                    self._last_result = step
                    yield step, mean, std
                case AskedToEnd():
                    self._process.end("was ended by SIGTERM.")
                case Ended(problem):
                    self._process.close()
                    self._incidents.restart(Failure("The evaluator", f"The evaluator {problem}"))
                    self._process = self._start()

    def close(self) -> None:
        self._process.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def _pending(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*.safetensors"), key=lambda file: int(file.stem))


def _evaluate_each(
    folder: Path,
    source: EnvSource,
    parts: Mapping[str, Plugin],
    env_index: int,
    episodes: int,
    line: Line,
) -> None:
    while True:
        for file in _pending(folder)[:1]:
            model = Model.load(file, lambda kind, *_: parts[kind])
            result = evaluate(Agent(model, source, source.args, env_index), episodes)
            line.send([model.step, result.mean, result.std])
            file.unlink()
        pulse.beat(starting=True)
        time.sleep(_POLL_SECONDS)
