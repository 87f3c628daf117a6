"""Evaluating agents while their run trains: in the run's own process, or in one beside it."""

import itertools
import queue
import statistics
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace

from covey.config.resolved import Config
from covey.envs.source import EnvSource
from covey.inference.agent import Agent
from covey.inference.episodes import Outcome
from covey.inference.evaluation import outcomes
from covey.inference.settings import EvaluationSettings
from covey.runtime.job import Failure
from covey.runtime.process.channel import Channel
from covey.runtime.process.launch import AskedToEnd, ChildProcess, Ended, Event
from covey.trainer.context import RunContext
from covey.trainer.model_selection import NEAR, EvaluationRequest, EvaluationResult
from covey.utils.heartbeat import Hung
from covey.utils.user_code import Plugin

_MOST_PENDING = 16  # beyond this, a new agent for the log replaces the newest that is waiting
_POLL_SECONDS = 0.05
_MOST_ROUNDS = 4  # of eval_episodes, while a pass may be luck


@dataclass(frozen=True)
class EvaluationTask:
    """Plays the episodes that `covey eval` does."""

    source: EnvSource
    parts: Mapping[str, Plugin]
    env_index: int
    episodes: int

    @classmethod
    def of(cls, config: Config) -> "EvaluationTask":
        source = config.task.source.with_args(config.run.eval_env_args or {})
        parts = config.spec.policy.plug_ins
        return cls(source, parts, config.free_env_index, config.run.eval_episodes)

    def __call__(
        self, request: EvaluationRequest, each_step: Callable[[], None] = lambda: None
    ) -> EvaluationResult:
        model = request.agent.thaw(lambda kind, *_: self.parts[kind])
        agent = Agent(model, self.source, self.source.args, self.env_index)
        plan, target = EvaluationSettings(self.episodes, max_steps=request.cap), request.target
        with closing(outcomes(agent, plan, agent.deterministic, each_step)) as games:
            played = list(itertools.islice(games, self.episodes))
            while _may_be_luck(played, target) and len(played) < _MOST_ROUNDS * self.episodes:
                played += itertools.islice(games, self.episodes)
        scores = [game.score for game in played]
        meets_target = target is not None and statistics.fmean(scores) >= target
        is_cut = any(game.length == request.cap < EvaluationSettings.max_steps for game in played)
        if meets_target and is_cut:  # only whole episodes may certify
            return self(replace(request, cap=EvaluationSettings.max_steps), each_step)
        scores, steps = scores[: self.episodes], sum(game.length for game in played)
        return EvaluationResult(
            statistics.fmean(scores), statistics.pstdev(scores), steps, meets_target
        )

    def serve(self, channel: Channel) -> None:
        """In a process of its own."""
        while True:
            channel.send([self(channel.receive())])


def _may_be_luck(played: list[Outcome], target: float | None) -> bool:
    """Whether they reach the target, though their true mean may not be near it."""
    scores = [game.score for game in played]
    if target is None or (mean := statistics.fmean(scores)) < target:
        return False
    return bool(
        mean - 2 * statistics.pstdev(scores) / len(scores) ** 0.5 < target - NEAR * abs(target)
    )


class _Interrupted(Exception):
    pass


class InlineEvaluator:
    """For a run that has its environments in its own process anyway. Training waits."""

    def __init__(self, context: RunContext) -> None:
        self._evaluate, self._incidents = EvaluationTask.of(context.config), context.incidents
        self._is_interrupted = context.is_interrupted
        self._done: deque[tuple[EvaluationRequest, EvaluationResult | None]] = deque()

    def submit(self, request: EvaluationRequest) -> None:
        result = None
        try:
            result = self._evaluate(request, self._give_way)
        except _Interrupted:
            pass
        except (Exception, Hung):
            self._incidents.setback(f"An evaluation failed:\n{traceback.format_exc()}")
        self._done.append((request, result))

    def results(
        self, wait: Callable[[], bool]
    ) -> Iterator[tuple[EvaluationRequest, EvaluationResult | None]]:
        while self._done:
            yield self._done.popleft()

    def close(self) -> None:
        pass

    def _give_way(self) -> None:
        if self._is_interrupted():
            raise _Interrupted


class BackgroundEvaluator:
    """Its process starts when it is first needed, and gets one agent at a time."""

    def __init__(self, context: RunContext) -> None:
        config = context.config
        self._evaluate, self._incidents = EvaluationTask.of(config), context.incidents
        self._timeout = config.recovery.worker_timeout
        self._inbox: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._pending: deque[EvaluationRequest] = deque()
        self._process: ChildProcess | None = None
        if config.run.eval_every:
            self._start()

    def submit(self, request: EvaluationRequest) -> None:
        pending = self._pending
        if len(pending) >= _MOST_PENDING and pending[-1].purpose == request.purpose == "log":
            pending.pop()
        pending.append(request)
        if len(pending) == 1:
            self._send_next()

    def results(
        self, wait: Callable[[], bool]
    ) -> Iterator[tuple[EvaluationRequest, EvaluationResult | None]]:
        while (is_awaited := bool(self._pending) and wait()) or not self._inbox.empty():
            try:
                event = self._inbox.get(is_awaited, _POLL_SECONDS)
            except queue.Empty:
                continue
            match event:
                case [EvaluationResult() as result]:
                    yield self._settle(result)
                case AskedToEnd() if self._process:
                    self._process.end("was ended by SIGTERM.")
                case Ended(problem):
                    self.close()
                    if self._pending and self._pending[0].purpose != "log":
                        self._incidents.setback(f"The evaluator {problem}")
                        yield self._settle(None)
                    else:  # the user asked for these, so they are tried again
                        failure = Failure("The evaluator", f"The evaluator {problem}")
                        self._incidents.restart(failure)
                        self._send_next()

    def close(self) -> None:
        if self._process:
            self._process.close()
        self._process = None

    def _settle(
        self, result: EvaluationResult | None
    ) -> tuple[EvaluationRequest, EvaluationResult | None]:
        request = self._pending.popleft()
        self._send_next()
        return request, result

    def _send_next(self) -> None:
        if self._pending:
            (self._process or self._start()).tell(self._pending[0])

    def _start(self) -> ChildProcess:
        self._process = ChildProcess(self._evaluate.serve, self._inbox.put, self._timeout)
        return self._process
