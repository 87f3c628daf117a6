"""A3C whose decisions last several steps.

`a3c-repeat` learns how long to repeat each action (FiGAR: Sharma, Lakshminarayanan and Ravindran
2017). `a3c-sequence`, which has no paper, decodes a run of actions and plays it blind. Both have
the A3C loss with one term for each decision, discounted by the steps that it really lasted.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from covey.data.metrics import Metrics
from covey.data.rollout import Rollout
from covey.methods.a3c import AdvantageActorCritic, AdvantageSettings
from covey.methods.planning.decisions import DecisionFolder
from covey.methods.planning.network import (
    PlanningPolicy,
    RepeatOptions,
    RepeatPolicy,
    SequenceOptions,
    SequencePolicy,
)
from covey.nets import Actor
from covey.utils.settings import setting


@dataclass(frozen=True)
class RepeatSettings(AdvantageSettings, RepeatOptions):
    """The warm-up of repeated actions"""

    repeat_warmup: float = setting(
        0.2, "For this share of schedule_steps, every action lasts one step.", low=0, high=1
    )


@dataclass(frozen=True)
class SequenceSettings(AdvantageSettings, SequenceOptions):
    """Planned sequences"""


class _PlanningA3C(AdvantageActorCritic):
    network: PlanningPolicy
    defaults_from = ("a3c",)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.decisions = DecisionFolder(self.network, self.spec.envs, self.settings.gamma)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        decisions, durations = self.decisions.fold(rollout)
        if self.is_racing:  # acting gave plans no probabilities, but its weights are still here
            with torch.no_grad():
                inputs = decisions.observations, decisions.initial_state, decisions.reset
                log_probs = self.network.distribution(*inputs).log_prob(decisions.actions)
            decisions = replace(decisions, log_probs=log_probs)
        metrics = self.gradient_step(partial(self.loss, durations=durations), decisions, step)
        if durations.any():
            metrics["steps_per_decision"] = durations[decisions.valid].mean().item()
        return metrics


class A3CSequence(_PlanningA3C):
    """a3c with a decoder that plans several actions (experimental)."""

    Settings, policy_class = SequenceSettings, SequencePolicy
    needed_settings = ("lstm_size",)  # for the decoder


class A3CRepeat(_PlanningA3C):
    """a3c that learns how long to repeat each action (Sharma et al. 2017)."""

    Settings, policy_class = RepeatSettings, RepeatPolicy
    settings: RepeatSettings
    network: RepeatPolicy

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
            self.network.actor.allowed.fill_(settings.max_repeat)
