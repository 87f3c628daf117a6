"""A3C whose decisions last several steps.

`a3c-repeat` learns how long to repeat each action (FiGAR: Sharma, Lakshminarayanan and Ravindran
2017). `a3c-sequence`, which has no paper, decodes a run of actions and plays it blind. Both have
the A3C loss with one term for each decision, discounted by the steps that it really lasted.
"""

from dataclasses import dataclass, replace

import torch

from covey.methods.a3c import AsynchronousSettings, advantage_terms
from covey.methods.actor_critic import descend
from covey.methods.decisions import DecisionFolder
from covey.methods.interfaces import Metrics, State, Sync
from covey.methods.method import Method, Parts
from covey.methods.rollout import Rollout
from covey.nets import Actor
from covey.nets.plan_heads import RepeatHead
from covey.nets.planning import LONGEST_PLAN, PlanningPolicy
from covey.settings import setting


@dataclass(frozen=True)
class RepeatSettings(AsynchronousSettings):
    """a3c-repeat"""

    max_repeat: int = setting(
        8, "The most steps that one action may last (W).", low=1, high=LONGEST_PLAN
    )
    repeat_warmup: float = setting(
        0.2, "For this share of schedule_steps, every action lasts one step.", low=0, high=1
    )


@dataclass(frozen=True)
class SequenceSettings(AsynchronousSettings):
    """a3c-sequence"""

    max_sequence: int = setting(4, "The most actions in one plan (L).", low=1, high=LONGEST_PLAN)


class _PlanningA3C(Method):
    def __init__(self, parts: Parts, settings: AsynchronousSettings, sync: Sync) -> None:
        super().__init__(parts, settings, sync)
        assert isinstance(self.network, PlanningPolicy)
        self._folder = DecisionFolder(self.network, parts.envs, settings.gamma)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.observe(rollout)
        decisions, durations = self._folder.fold(rollout)
        if self.has_rivals:  # acting gave plans no probabilities, but its weights are still here
            with torch.no_grad():
                inputs = decisions.observations, decisions.initial_state, decisions.reset
                log_probs = self.network.distribution(*inputs).log_prob(decisions.actions)
            decisions = replace(decisions, log_probs=log_probs)
        metrics = descend(self, step, *advantage_terms(self, decisions, durations))
        if durations.any():
            metrics["steps_per_decision"] = durations[durations > 0].mean().item()
        return metrics

    def state(self) -> State:
        return super().state() | State(private=self._folder.held)


class A3CSequence(_PlanningA3C):
    Settings = SequenceSettings


class A3CRepeat(_PlanningA3C):
    Settings = RepeatSettings
    settings: RepeatSettings

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        metrics = super().learn(rollout, step)
        self._end_warmup(step)
        return metrics

    def actor(self, step: int) -> Actor:
        self._end_warmup(step)
        return super().actor(step)

    def _end_warmup(self, step: int) -> None:
        """Until then only one step can be drawn, so the repeat head gets no gradient."""
        settings = self.settings
        if step >= settings.repeat_warmup * self.budget.fit(settings, "schedule_steps"):
            assert isinstance(self.network.actor, RepeatHead)
            self.network.actor.allowed.fill_(settings.max_repeat)
