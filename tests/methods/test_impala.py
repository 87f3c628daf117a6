import pytest
import torch
from support.envs import Counter
from support.methods import all_arrays, build_method, first_gradient, plain


@pytest.mark.parametrize(
    ("ratios", "advantages"),
    [([2, 0.5, 1], [1.625, -0.75, 3]), ([1, 1, 1], [1.25, -1.5, 3])],
)
def test_the_gradient_follows_v_trace_from_the_learners_own_values(ratios, advantages):
    method, collect = build_method(lambda: Counter(9), **plain("impala"))
    rollout = collect()
    all_arrays(method)["weights"].copy_(torch.tensor([0, 0, 0, 0, 1, 0]))  # V(s) = s, since acting
    rollout.observations["obs"].copy_(torch.tensor([1, 4, 2]).view(3, 1, 1))
    rollout.last_observations["obs"].fill_(6)
    rollout.rewards.copy_(torch.tensor([[1], [0], [2]]))
    rollout.actions.zero_()
    rollout.log_probs.copy_((0.5 / torch.tensor(ratios)).log().view(3, 1))
    method.update(rollout, 0)

    # At lambda = 1, the targets exceed the values by the advantages.
    gradient, total = first_gradient(method).tolist(), sum(advantages)
    by_state = sum(a * s for a, s in zip(advantages, [1, 4, 2], strict=True))
    assert gradient == pytest.approx(
        [-by_state / 2, by_state / 2, -total / 2, total / 2, -by_state, -total], abs=1e-5
    )
