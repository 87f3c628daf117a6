"""`eval_every`: a process that evaluates the agent beside training, which never waits for it."""

import queue
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from covey.agent import Agent
from covey.envs.source import EnvSource
from covey.errors import RunFailed
from covey.evaluation import evaluate
from covey.runs.config import Config
from covey.runs.model_file import Model
from covey.runtime.process import ChildProcess, Message, describe_failure
from covey.user_code import Plugin

_MOST_PENDING = 16  # beyond this, a new agent replaces the newest that is waiting
_POLL_SECONDS = 0.05


class BackgroundEvaluator:
    """Agents reach the process as model files, named by their step, in a temporary folder."""

    def __init__(self, config: Config) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="covey-", ignore_cleanup_errors=True)
        self._inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._has_ended = False
        self._last_step = self._last_result = 0
        blueprint, run = config.parts.blueprint, config.run
        task = partial(
            _evaluate_each,
            Path(self._folder.name),
            config.task.source,
            {each.kind: each for each in (blueprint.encoder, blueprint.head_owner) if each},
            config.workers * run.envs_per_worker,  # the first env_index that training leaves free
            run.eval_episodes,
        )
        self._process = ChildProcess(task, self._inbox.put)

    def submit(self, model: Model) -> None:
        folder = Path(self._folder.name)
        if len(pending := _pending(folder)) >= _MOST_PENDING:
            pending[-1].unlink()
        model.save(folder / f"{model.step}.safetensors")
        self._last_step = model.step

    def results(self, wait: Callable[[], bool]) -> Iterator[tuple[int, float, float]]:
        while not self._has_ended:
            is_awaited = self._last_step != self._last_result and wait()
            try:
                message = self._inbox.get(is_awaited, _POLL_SECONDS)
            except queue.Empty:
                if is_awaited:
                    continue
                return
            if isinstance(message, list):
                self._last_result = message[0]
                yield message[0], message[1], message[2]
                continue
            self._has_ended = True
            # SIGTERM to the process group ends this process too, and is no failure.
            if message != -signal.SIGTERM:
                raise RunFailed(describe_failure("The evaluator", message))

    def close(self) -> None:
        self._process.close()
        self._folder.cleanup()


def _pending(folder: Path) -> list[Path]:
    return sorted(folder.glob("[0-9]*.safetensors"), key=lambda file: int(file.stem))


def _evaluate_each(
    folder: Path,
    source: EnvSource,
    parts: Mapping[str, Plugin],
    env_index: int,
    episodes: int,
    send: Callable[[list[float]], None],
) -> None:
    while True:
        for file in _pending(folder)[:1]:
            model = Model.load(file, lambda kind, *_: parts[kind])
            result = evaluate(Agent(model, source, source.args, env_index), episodes)
            file.unlink()
            send([model.step, result.mean, result.std])
        time.sleep(_POLL_SECONDS)
