import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.envs import Counter
from support.methods import all_arrays, build_method, replayed
from torch.testing import assert_close

import covey
from covey.methods.nec.network import EpisodicHead, EpisodicSettings
from covey.methods.nec.writer import EpisodicWriter
from covey.nets import NetworkSettings


def memory(**settings):
    head = EpisodicHead(1, 2, EpisodicSettings(**{"key_size": 1} | settings), NetworkSettings())
    writer = EpisodicWriter(head)

    def write(names, keys, values):
        """To action 0. Each name stands for an observation."""
        keys = torch.as_tensor(keys, dtype=torch.float32).reshape(len(names), -1)
        actions, values = torch.zeros(len(names), dtype=torch.int64), torch.tensor(values).float()
        writer.write({"obs": torch.tensor(names)}, actions, keys, values, rate=0.1)

    return head, writer, write


def test_q_is_the_kernel_average_of_the_entries_that_exist():
    head, _, write = memory()
    write([1, 2], [0, 2], [1, 3])
    values, _ = head.read_all(torch.tensor([[1.0], [0.0]]))
    assert_close(values, torch.tensor([[2, 0], [4004 / 4002, 0]]))


@given(st.integers(1, 200), st.integers(1, 40))
def test_neighbours_equal_a_brute_force_search_after_writes_and_gradient_steps(size, count):
    head, writer, write = memory(key_size=3, memory_size=150, neighbors=count)
    rng = np.random.default_rng(size)
    queries, moves = torch.from_numpy(rng.normal(size=(2, 70, 3))).float()
    write(range(size), rng.normal(size=(size, 3)), [0] * size)
    size, actions = min(size, 150), torch.zeros(70, dtype=torch.int64)
    writer.add_to_entries(
        (actions, torch.from_numpy(rng.integers(size, size=70))), moves, torch.zeros(70)
    )
    slots, exists = head.search(queries, actions)
    distances = torch.cdist(queries.double(), head.keys[0, :size].double())
    found = distances.gather(1, slots)[exists].view(70, -1)
    assert_close(found, distances.sort().values[:, :count], atol=1e-3, rtol=0)


def test_a_repeat_is_updated_and_the_entry_least_recently_used_is_evicted():
    head, writer, write = memory(memory_size=3, neighbors=1)
    write([1, 2, 3, 1], [10, 20, 30, 11], [1, 2, 3, 11])
    assert (head.keys[0, :, 0].tolist(), head.values[0].tolist()) == ([11, 20, 30], [2, 2, 3])
    writer.mark_used(torch.tensor(0), head.search(torch.tensor([[21.0]]), torch.tensor([0])))
    write([4], [40], [4])
    assert head.keys[0, :, 0].tolist() == [11, 20, 40]


def one_action(env, **settings):
    settings = {"rollout_steps": 3, "gamma": 0.5, "n_step": 2, "replay_warmup": 10**6} | settings
    plain = {"envs_per_worker": 1, "normalize_observations": False, "neighbors": 2}
    method, collect = build_method(env, method="nec", **plain, **settings)

    def update():
        rollout = collect()
        rollout.actions.zero_()
        method.update(rollout, 0)

    return method, update


def test_returns_are_written_once_they_are_known_and_bootstrap_from_the_memory():
    method, update = one_action(lambda: Counter(5, terminates=True))
    update()
    assert method.memory.values[0, :3].tolist() == [1 + 2 / 2, 2 + 3 / 2, 0]
    later = method.policy.value({"obs": torch.tensor([[[4.0]]])}, None).item()
    update()
    assert later > 2
    assert method.memory.values[0, 2:6].tolist() == pytest.approx([5 + later / 4, 6.5, 5, 0])


def test_a_repeated_observations_value_moves_by_the_write_rate():
    method, update = one_action(lambda: Counter(terminates=True), write_rate=0.25)
    update()
    method.memory.values[0, 2] = 7  # of the last step, which pays 3
    update()
    assert method.memory.values[0, 2] == 7 + 0.25 * (3 - 7)


def test_replay_moves_the_encoder_the_keys_and_the_values_towards_the_returns():
    method, update = one_action(lambda: Counter(terminates=True), memory_lr=0.1)
    update()
    method.memory.values[0, :3] += torch.tensor([1.0, 3.0, 2.0])
    method.memory.keys[0, :3] += 0.1
    before = {name: array.clone() for name, array in all_arrays(method).items()}
    batch = replayed(method, range(3))
    losses = [method.gradient_step(method.loss, batch, 0)["value_loss"] for _ in range(20)]
    assert losses[-1] < losses[0] / 4
    for name in ("weights", "actor.values.keys", "actor.values.values"):
        assert not torch.equal(before[name], all_arrays(method)[name])


def test_the_model_file_holds_the_memory():
    env, settings = (lambda: Counter(terminates=True)), {"gamma": 1, "replay_warmup": 10**6}
    run = covey.train(env, method="nec", steps=500, settings=settings, quiet=True)
    assert covey.load(run.path / "agent.safetensors").value([1]) == pytest.approx(5, rel=0.2)
