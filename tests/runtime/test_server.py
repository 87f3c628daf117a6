from pathlib import Path

import numpy as np
import pytest
import torch
from support.commands import read_metrics
from support.marks import thorough
from support.methods import build_method, plain, small_settings
from tasks import Catch

import covey
from covey.config.resolve import resolve
from covey.runtime.modes.server import Server, _ServerLink
from covey.runtime.process.counters import Counters
from covey.storage.checkpoints import latest_checkpoint
from covey.storage.folder import RunFolder


def common_state(run):
    return latest_checkpoint(RunFolder(Path(run.path)), print).common


@pytest.mark.slow
@pytest.mark.parametrize(("method", "bonus"), [("unreal", None), thorough("dqn", "pixel-counts")])
def test_one_worker_through_the_server_learns_what_it_would_alone(method, bonus):
    options = {
        "method": method,
        "bonus": bonus,
        "workers": 1,
        "steps": 320,
        "seed": 1,
        "quiet": True,
    }
    served, alone = (
        common_state(covey.train(Catch, sync=sync, settings=small_settings(method), **options))
        for sync in ("server", "local")
    )
    torch.testing.assert_close(served, alone, rtol=0, atol=0)


@pytest.mark.slow
def test_each_gradient_is_applied_once_by_two_workers():
    settings = {"envs_per_worker": 2, "rollout_steps": 8, "max_staleness": 1000}
    run = covey.train(
        "CartPole-v1",
        method="a3c",
        sync="server",
        workers=2,
        steps=8000,
        settings=settings,
        quiet=True,
    )
    assert common_state(run)["adam.count"] * 16 == run.summary["steps"]
    assert {row["stale_updates"] for row in read_metrics(run.path)} == {0}


def test_staleness_counts_the_updates_that_came_since_a_workers_weights():
    method, _ = build_method("CartPole-v1", **plain("a3c"))
    server = Server(method, 0, max_staleness=9, claim=lambda *_: 3)
    gradient = np.ones(len(method.state().common["weights"]), np.float32)

    class Wire:
        """A worker's channel, served at once."""

        def send(self, requests):
            [(name, arguments, _)] = requests
            self.reply = getattr(server, name)(0, *arguments)

        def receive(self):
            return Counters().flags(), self.reply

    job = resolve("CartPole-v1", {}, plain("a3c")).job()
    link = _ServerLink(job, 0, Wire())
    rollout = job.build_collector(link.method, 0, 1)(0).rollout
    for version in range(2):  # another worker's
        server.push(1, "weights", version, gradient, 1.0, 1.0)
    assert [link.method.update(rollout, 0)["staleness"] for _ in range(2)] == [2, 0]


def test_a_gradient_past_the_bound_changes_nothing():
    method, _ = build_method("CartPole-v1", **plain("a3c"))
    server = Server(method, 0, max_staleness=1, claim=lambda *_: 3)
    gradient = np.ones(len(method.state().common["weights"]), np.float32)
    replies = [server.push(worker, "weights", 0, gradient, 1.0, 1.0) for worker in range(3)]
    assert [(m["staleness"], m["stale_updates"], version) for m, version, _ in replies] == [
        (0, 0, 1),
        (1, 0, 2),
        (2, 1, 2),
    ]
    assert not np.array_equal(replies[0][2], replies[1][2])
    assert np.array_equal(replies[1][2], replies[2][2])


def test_changes_made_at_once_are_merged_and_only_news_is_fetched():
    settings = {"bonus": "pixel-counts", "density_size": 1, "density_levels": 2}
    method, _ = build_method(Catch, **settings)
    server, name = Server(method, 100, 1, lambda *_: 3), "critic.scale.returns.mean"
    _, _, versions, everything = server.fetch(0, {}, 0)
    assert name in everything
    assert "adam.mean" not in everything
    for worker, mean in enumerate((3.0, 6.0, 12.0)):
        changed = {name: np.array(mean), "bonus.counts": np.int32([[[1, worker]]])}
        changed["critic.scale.value_range"] = np.float32([-1 - worker % 2, 3 - worker])
        changed["critic.scale.largest_peak"] = np.array(9 - worker, np.float32)
        changed["critic.scale.returns.count"] = np.array(10.0)
        server.hand_in(worker, 10, changed, everything, versions)
    step, _, _, news = server.fetch(0, versions, 0)
    assert step == 130
    assert {key: array.tolist() for key, array in news.items()} == {
        name: 7,
        "bonus.counts": [[[3, 3]]],
        "critic.scale.value_range": [-2, 3],
        "critic.scale.largest_peak": 9,
        "critic.scale.returns.count": 30,
    }
