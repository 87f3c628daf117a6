"""Which agent is best, and whether a run has reached its target.

Training's score counts exploration, and agents that have since changed. So it only nominates, and
what decides is an evaluation of the very agent that would be saved.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from covey.inference.settings import EvaluationSettings
from covey.storage.checkpoints import Checkpoint
from covey.storage.model_file import FrozenModel, read_if_scored
from covey.trainer.context import RunContext
from covey.trainer.totals import Totals

NEAR = 0.1
"""A score within this share of another is near it."""

_STEP_SHARE = 0.05  # of the training steps: what the search for the best agent may play
_LAST_STEP_SHARE = 0.25  # the same at the end, if the run has fallen from its peak
_LEAST_CAP, _CAP_RATIO = 1000, 4


@dataclass(frozen=True)
class EvaluationRequest:
    agent: FrozenModel
    purpose: Literal["log", "target", "best", "last", "recheck"]
    target: float | None
    cap: int
    """Of an episode's steps. An agent that loops must not hold the run up."""


class EvaluationResult(NamedTuple):
    mean: float
    std: float
    steps: int
    meets_target: bool


class Evaluator(Protocol):
    def submit(self, request: EvaluationRequest) -> None: ...

    def results(
        self, wait: Callable[[], bool]
    ) -> Iterable[tuple[EvaluationRequest, EvaluationResult | None]]:
        """Those that are new, in order. While `wait()`, all that are pending. None is a failure."""


class ModelSelector:
    """`freeze` gives the agent as it is now."""

    def __init__(
        self,
        context: RunContext,
        origin: Checkpoint,
        totals: Totals,
        freeze: Callable[[], FrozenModel],
        evaluator: Evaluator,
    ) -> None:
        config, folder = context.config, context.folder
        self._run, self._folder, self._totals, self._freeze = config.run, folder, totals, freeze
        self._evaluator, self._say = evaluator, context.say
        self._is_interrupted = context.is_interrupted
        self._is_exact, self._first_step = config.is_exact, origin.step
        # A second copy of what may be one machine would disturb the episode under way.
        may_copy = config.workers * config.run.envs_per_worker > 1 or config.task.is_simulation
        is_only_one = config.task.source.is_instance
        self._looks_for_best = may_copy and not (is_only_one or self._run.eval_every)

        self.next_attempt, self._was_reached = origin.next_attempt, origin.is_reached
        self._is_attempting = self._has_nominee = False
        self.winner: FrozenModel | None = None
        """The agent that reached the target."""
        self.nominating_score: float | None = None
        """The training score at which it was frozen. Workers that race train on meanwhile."""
        self._latest: EvaluationResult | None = None
        self.evaluations: list[tuple[int, EvaluationResult]] = []
        """Those of `eval_every` that are yet to be logged."""
        # The environment may have changed, so a best from before must earn its score again.
        self._incumbent = read_if_scored(folder.agent(best=True))
        self._best_score = math.inf if self._incumbent else -math.inf
        self._peak: tuple[float, FrozenModel] | None = None
        self._bar, self._steps_played = -math.inf, 0.0
        self._last_step, self._has_warned = -1, False

    @property
    def has_best(self) -> bool:
        """Whether best.safetensors holds an agent that was evaluated."""
        return self._best_score > -math.inf

    @property
    def last(self) -> EvaluationResult | None:
        """Of the agent that the run would end with now."""
        return self._latest if self.winner or self._last_step == self._totals.steps else None

    @property
    def is_reached(self) -> bool:
        return bool(self.winner or self._was_reached)

    @property
    def is_on_first_attempt(self) -> bool:
        """At the target. Most pass; after one that does not, the next are in doubt."""
        return self._is_attempting and not self.next_attempt

    def evaluate_now(self) -> None:
        self._submit(self._freeze(), "log")

    def poll(self) -> None:
        """Where equal seeds give equal bits, the run waits for a result on its target."""
        target, totals = self._run.target_score, self._totals
        is_on_target = target is not None and totals.settled_score >= target
        is_due = self._was_reached or (is_on_target and totals.steps >= self.next_attempt)
        if is_due and not (self.winner or self._is_attempting or self._is_interrupted()):
            self._is_attempting, self.nominating_score = True, totals.score
            self._submit(self._freeze(), "target")
            self._collect(wait=self._is_exact or totals.steps == self._first_step)
        self._collect(wait=False)

    def nominate(self) -> None:
        """Keep the agent of the best training score, and evaluate it once that can be afforded."""
        score = self._totals.settled_score
        is_promising = score > min(self._bar, self._best_score)
        if is_promising and (self._peak is None or score >= self._peak[0]):
            self._peak = score, self._freeze()
        is_free = self._looks_for_best and not self._has_nominee
        if self._peak and is_free and self._can_afford(_STEP_SHARE):
            self._submit_peak()

    def finish(self, last: FrozenModel) -> None:
        """Set the last agent against its rivals. Without any, or a target, it needs no score."""
        self._collect(wait=True)  # which a signal cuts short
        totals = self._totals
        if self.winner or totals.steps == self._first_step or self._is_interrupted():
            return
        has_rival = self.has_best
        if self._peak and self._peak[0] - totals.settled_score > NEAR * abs(self._peak[0]):
            has_rival = has_rival or self._can_afford(_LAST_STEP_SHARE)
            if has_rival:
                self._submit_peak()
        is_wanted = has_rival or (self._run.target_score is not None and totals.episodes)
        if (is_wanted or self._run.eval_env_args) and not self.last:
            self._submit(last, "log" if self._run.eval_env_args else "last")
        self._collect(wait=True)

    def _can_afford(self, share: float) -> bool:
        """One evaluation now, and one of the last agent."""
        cost = 2 * self._run.eval_episodes * self._totals.mean_length
        return self._steps_played + cost <= share * (self._totals.steps - self._first_step)

    def _submit_peak(self) -> None:
        assert self._peak
        (score, agent), self._peak = self._peak, None
        self._bar, self._has_nominee = max(self._bar, score), True
        self._submit(agent, "best")

    def _submit(
        self, agent: FrozenModel, purpose: Literal["log", "target", "best", "last"]
    ) -> None:
        cap = EvaluationSettings.max_steps
        if purpose != "log":
            cap = min(cap, max(_LEAST_CAP, _CAP_RATIO * max(self._totals.lengths, default=cap)))
        if incumbent := self._incumbent:
            self._incumbent = None
            self._evaluator.submit(EvaluationRequest(incumbent, "recheck", None, cap))
        target = None if purpose == "best" else self._run.target_score
        self._evaluator.submit(EvaluationRequest(agent, purpose, target, cap))

    def _collect(self, wait: bool) -> None:
        for request, result in self._evaluator.results(lambda: wait and not self._is_interrupted()):
            if result:
                self._record(request, result)
            elif request.purpose == "recheck":
                self._incumbent = request.agent
            elif request.purpose == "target" and not self._is_interrupted():
                self._end_attempt(2 * self._totals.steps)
            else:
                self._looks_for_best = False

    def _end_attempt(self, next_attempt: int) -> None:
        self.next_attempt, self._is_attempting, self._was_reached = next_attempt, False, False

    def _record(self, request: EvaluationRequest, result: EvaluationResult) -> None:
        agent, mean = request.agent, result.mean
        self._steps_played += result.steps
        self._has_nominee &= request.purpose != "best"
        if request.purpose == "recheck":
            self._best_score = -math.inf
            if not math.isclose(mean, agent.score, rel_tol=NEAR, abs_tol=2 * result.std):
                self._say(
                    f"The best agent was saved with a score of {agent.score:,.4g}, and now scores "
                    f"{mean:,.4g}, as it would if the environment had changed. Only that counts."
                )
        elif request.purpose != "best" and not self.winner:
            self._latest, self._last_step = result, agent.step
        if request.purpose == "log":
            self.evaluations.append((agent.step, result))
        if mean >= self._best_score:
            self._best_score = mean
            agent.save(self._folder.agent(best=True), mean)
        if request.purpose == "target":
            self._end_attempt(agent.step + result.steps)  # so training keeps half of all steps
            self.winner = agent if result.meets_target else None
            if not (self.winner or self._has_warned):
                self._has_warned = True
                self._say(
                    f"Training has reached the target, but the agent that would be saved scores "
                    f"{mean:,.4g} as `covey eval` plays it. Training goes on."
                )
