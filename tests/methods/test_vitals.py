import math

import pytest
import torch
from support.envs import Counter
from support.methods import PLAIN, all_arrays, build_method, methods_that_take, small_settings
from tasks import Catch

from covey.methods.common.vitals import Vitals, dead_share, effective_rank


def test_the_rank_counts_directions_that_vary_alike_whatever_their_mean():
    axes = torch.eye(5)[:3]
    assert effective_rank(torch.cat([axes, -axes]) + 7) == pytest.approx(3)
    lopsided = torch.tensor([[3.0, 0], [-3, 0], [0, 1], [0, -1]])
    assert effective_rank(lopsided) == pytest.approx(0.75**-0.75 * 0.25**-0.25)
    assert effective_rank(torch.ones(4, 3)) == 0


def test_a_unit_is_dead_if_it_hardly_varies_however_large_it_is():
    assert dead_share(torch.tensor([[0, 0, 0, 9], [1, 2, 0.01, 9]])) == 0.5


def test_the_kl_and_the_drift_span_the_update():
    settings = PLAIN | {"rollout_steps": 2, "normalize_observations": True}
    method, collect = build_method(lambda: Counter(9), **settings)
    all_arrays(method)["weights"].zero_()
    rollout = collect()
    rollout.actions.copy_(torch.tensor([[0], [1]]))  # in their true shares, so the KL is exact
    vitals = Vitals(method.policy, rollout)
    all_arrays(method)["weights"][2] = math.log(3)
    method.observe(rollout)  # 0 and 1 become -1 and 1
    read = vitals.after_update(method.policy)
    assert read["update_kl"] == pytest.approx(math.log(4 / 3) / 2)
    assert read["input_drift"] == pytest.approx(1)


@pytest.mark.parametrize("name", methods_that_take("discrete", "gradients"))
def test_reading_them_changes_nothing_that_is_learned(name):
    def train(every):
        settings = small_settings(name) | {"vitals_every": every}
        method, collect = build_method(Catch, method=name, **settings)
        read = ["feature_rank" in method.update(collect(n), n + 16) for n in range(0, 64, 16)]
        return read, all_arrays(method)

    (read, ours), (unread, theirs) = train(32), train(0)
    assert (read, unread) == ([False, True, False, True], [False] * 4)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)
