import pytest
import torch

from covey import ops


def test_policy_gradient_on_the_logits_and_none_on_the_advantage():
    logits = torch.zeros(2, requires_grad=True)
    advantage = torch.tensor(2.0, requires_grad=True)
    log_prob = ops.Categorical(logits).log_prob(torch.tensor(0))
    ops.policy_gradient_loss(log_prob, advantage).backward()
    assert logits.grad.tolist() == [-1, 1]
    assert advantage.grad is None


def test_value_loss_is_half_the_squared_error_with_a_fixed_target():
    value, target = (torch.tensor(x, requires_grad=True) for x in (1.0, 4.0))
    loss = ops.value_loss(value, target)
    loss.backward()
    assert (loss.item(), value.grad.item(), target.grad) == (4.5, -3, None)


@pytest.mark.parametrize("loss", [ops.value_loss, ops.policy_gradient_loss])
def test_shapes_that_would_broadcast_are_refused(loss):
    with pytest.raises(ValueError, match="shapes differ"):
        loss(torch.zeros(3, 1), torch.zeros(3))


def test_a_schedule_falls_linearly_and_holds_its_floor():
    assert [ops.linear_decay(step, 100, 0.1) for step in (0, 50, 95, 10**6)] == [1, 0.5, 0.1, 0.1]


@pytest.mark.parametrize(
    ("ratio", "advantage", "objective", "slope"),
    [(1.5, 1, 1.2, 0), (0.5, -1, -0.8, 0), (1.5, -1, -1.5, -1), (0.5, 1, 0.5, 1), (1.1, 2, 2.2, 2)],
)
def test_the_clipped_surrogate(ratio, advantage, objective, slope):
    ratio = torch.tensor(ratio, requires_grad=True)
    value = -ops.clipped_surrogate_loss(ratio, torch.tensor(float(advantage)), 0.2)
    value.backward()
    assert (value.item(), ratio.grad.item()) == pytest.approx((objective, slope))
