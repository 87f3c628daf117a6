import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from covey import ops


def column(values, dtype=torch.float32):
    return torch.tensor(values, dtype=dtype).unsqueeze(1)


def lambda_returns(gae_lambda, next_values=(4, 2, 6), terminated=(0, 0, 0), truncated=(0, 0, 0)):
    values = column([1, 4, 2])
    advantages = ops.generalized_advantages(
        column([1, 0, 2]),
        values,
        column(next_values),
        column(terminated, torch.bool),
        column(truncated, torch.bool),
        gamma=0.5,
        gae_lambda=gae_lambda,
    )
    return (advantages + values).flatten().tolist()


@pytest.mark.parametrize(
    ("gae_lambda", "expected"), [(0, [3, 1, 5]), (0.5, [2.4375, 1.75, 5]), (1, [2.25, 2.5, 5])]
)
def test_returns_match_those_worked_by_hand(gae_lambda, expected):
    assert lambda_returns(gae_lambda) == expected


def test_termination_has_no_future():
    assert lambda_returns(1, terminated=(0, 1, 0)) == [1, 0, 5]


def test_truncation_bootstraps_from_the_final_value_and_cuts_the_trace():
    assert lambda_returns(1, next_values=(4, 12, 6), truncated=(0, 1, 0)) == [4, 6, 5]


def test_termination_wins_over_truncation():
    both = {"terminated": (0, 1, 0), "truncated": (0, 1, 0)}
    assert lambda_returns(1, next_values=(4, 12, 6), **both) == [1, 0, 5]


@given(st.integers(0, 10**6), st.floats(0, 1), st.floats(0, 1))
def test_advantages_are_the_discounted_sums_of_errors_within_an_episode(seed, gamma, gae_lambda):
    generator = torch.Generator().manual_seed(seed)
    rewards, values, next_values = torch.randn(3, 6, 2, generator=generator)
    terminated, truncated = torch.rand(2, 6, 2, generator=generator) < 0.2
    errors = rewards + gamma * next_values * ~terminated - values
    expected = torch.zeros(6, 2)
    for t, b in torch.ones(6, 2).nonzero().tolist():
        for later in range(t, 6):
            expected[t, b] += (gamma * gae_lambda) ** (later - t) * errors[later, b]
            if terminated[later, b] or truncated[later, b]:
                break
    actual = ops.generalized_advantages(
        rewards, values, next_values, terminated, truncated, gamma, gae_lambda
    )
    torch.testing.assert_close(actual, expected)


def v_trace_of_fixture(ratios, terminated=(0, 0, 0), truncated=(0, 0, 0), middle=2.0, lam=1.0):
    columns = ([1.0, 0, 2], [1.0, 4, 2], [4.0, middle, 6])
    ends = (torch.tensor(flags, dtype=torch.bool) for flags in (terminated, truncated))
    tensors = [
        column.unsqueeze(1) for column in (*map(torch.tensor, columns), *ends, torch.tensor(ratios))
    ]
    return [result.flatten().tolist() for result in ops.v_trace(*tensors, 0.5, lam)]


def test_v_trace_matches_a_case_worked_by_hand():
    assert v_trace_of_fixture([2, 0.5, 1]) == [[2.625, 3.25, 5], [1.625, -0.75, 3]]


def test_on_policy_v_trace_is_the_lambda_return_and_stops_at_ends():
    same = [1.0, 1, 1]
    assert v_trace_of_fixture(same) == [[2.25, 2.5, 5], [1.25, -1.5, 3]]
    assert v_trace_of_fixture(same, lam=0.5)[0] == [2.4375, 1.75, 5]
    assert v_trace_of_fixture(same, terminated=(0, 1, 0)) == [[1, 0, 5], [0, -4, 3]]
    assert v_trace_of_fixture(same, truncated=(0, 1, 0), middle=12.0) == [[4, 6, 5], [3, 2, 3]]
