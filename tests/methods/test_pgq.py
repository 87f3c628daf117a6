import math

import numpy as np
import pytest
import torch
from support.envs import Counter
from support.methods import PLAIN, all_arrays, build_method, first_gradient
from torch.testing import assert_close

from covey.ops import Categorical
from covey.ops.values import implied_values


def test_the_implied_values_average_to_v_and_give_the_policy_back():
    policy = Categorical(torch.tensor([0.3, -1.0, 2.0]))
    chances = policy.logits.softmax(0)
    q = implied_values(chances.log(), policy.entropy(), torch.tensor(5.0), 0.1)
    assert_close((chances * q).sum(), torch.tensor(5.0))
    assert_close((q / 0.1).softmax(0), chances)


def prepared(name, **settings):
    """π = (3/4, 1/4) and V(s) = s, after a rollout of action 1 with rewards 1, 2 and 3."""
    settings = PLAIN | {"entropy_weight": 0.5, "value_weight": 0.25} | settings
    method, collect = build_method(Counter, method=name, anneal_entropy=False, **settings)
    all_arrays(method)["weights"].copy_(torch.tensor([0, 0, math.log(3), 0, 1, 0]))
    rollout = collect()
    rollout.actions.fill_(1)
    method.update(rollout, 0)
    return method


@pytest.mark.parametrize("weight", [0, 0.5])
def test_the_gradient_is_a3cs_plus_a_q_learning_term_worked_by_hand(weight):
    entropy = -(0.75 * math.log(0.75) + 0.25 * math.log(0.25))
    states = np.arange(3)
    best_next = 0.5 * (math.log(0.75) + entropy) + states + 1
    errors = (states + 1) + 0.5 * best_next - (0.5 * (math.log(0.25) + entropy) + states)
    # A batch of three takes one step from each third of the replay.
    method = prepared("pgq", q_weight=weight, replay_warmup=0, replay_ratio=1, batch_size=3)
    extra = first_gradient(method) - first_gradient(prepared("a3c"))
    slopes = np.array([-0.75, 0.75, 0.25])  # of log π(1) by each logit, and of c_v V by its bias
    assert extra[[2, 3, 5]].tolist() == pytest.approx(-weight * errors.sum() * slopes, abs=1e-5)
