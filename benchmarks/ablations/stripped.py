"""Methods with a part removed that no setting removes."""

import copy
from collections import deque
from dataclasses import replace

import torch

from covey.methods.a3c import A3C
from covey.methods.impala import Impala

LAG = 10


class LaggingImpala(Impala):
    """Its actor is held `LAG` updates behind."""

    defaults_from = ("impala",)

    def actor(self, step):
        self.history = getattr(self, "history", deque(maxlen=LAG + 1))
        self.history.append(copy.deepcopy(self.policy))
        return self.history[0]


class LaggingWithoutVTrace(LaggingImpala):
    """Every ratio is 1, as if the newest policy had acted."""

    def learn(self, rollout, step):
        with torch.no_grad():
            log_probs = self.policy(rollout.observations).distribution.log_prob(rollout.actions)
        return super().learn(replace(rollout, log_probs=log_probs), step)


class WithoutBaseline(A3C):
    """Every value is zero, so the advantage is the rollout's bare return."""

    defaults_from = ("a3c",)

    def unroll(self, rollout):
        distribution, values, next_values = super().unroll(rollout)
        return distribution, 0 * values, 0 * next_values
