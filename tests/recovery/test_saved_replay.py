"""Replay is streamed to disk in segments, which checkpoints share."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from faults.live_run import outcome
from faults.stops import stop_at_steps
from support.commands import read_metrics
from support.envs import Counter, first_time
from support.marks import posix_only, thorough
from support.methods import replace_built_in

import covey
from covey.data.ring import RingBuffer
from covey.methods.dqn import DQN
from covey.runtime import streaming
from covey.storage.checkpoints import Checkpoint, latest_checkpoint, save_checkpoint
from covey.storage.folder import RunFolder
from covey.storage.segments import SegmentStore

SMALL = {"envs_per_worker": 2, "rollout_steps": 8, "batch_size": 16, "replay_ratio": 1}
SMALL |= {"replay_size": 200, "replay_warmup": 48, "follow_budget": []}
RUN = Path("run")


@pytest.fixture
def _small_segments(monkeypatch):
    monkeypatch.setattr(streaming, "_SEGMENT_BYTES", 1000)  # 32 of CartPole's rows


def start(steps, out=RUN, env="CartPole-v1", settings=(), **options):
    options = {"method": "dqn", "seed": 1, "quiet": True} | options
    return covey.train(env, steps=steps, out=out, settings=SMALL | dict(settings), **options)


def segments():
    return sorted((RUN / "replay").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env", "method", "segment_bytes"),
    [("CartPole-v1", "dqn-per", 1000), ("PongDeterministic-v4", "dqn", 50_000)],
)
def test_a_replay_that_has_wrapped_resumes_to_the_same_bits(
    env, method, segment_bytes, monkeypatch
):
    monkeypatch.setattr(streaming, "_SEGMENT_BYTES", segment_bytes)
    settings = SMALL | {"replay_size": 120, "n_step": 3}
    stop_at_steps(env, [32, 208], 272, method=method, workers=1, settings=settings)


@pytest.mark.usefixtures("_small_segments")
def test_old_segments_are_deleted_but_not_those_of_an_older_checkpoint():
    start(480, settings={"checkpoint_every": 1e-9})
    assert 200 // 32 <= len(segments()) <= 200 // 32 + 3
    for newest in sorted((RUN / "checkpoints").iterdir())[1:]:
        (newest / "state.safetensors").write_bytes(b"")
    covey.resume(RUN, steps=512, quiet=True)
    assert outcome(RUN) == outcome(start(512, out="unbroken").path)


@pytest.mark.usefixtures("_small_segments")
@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(b"x")])
def test_a_damaged_segment_costs_the_replay_and_not_the_run(damage, capfd):
    start(160)
    damage(segments()[0])
    assert covey.resume(RUN, steps=320, quiet=True).summary["steps"] == 320
    assert "saved replay is damaged" in capfd.readouterr().err
    assert next(row for row in read_metrics(RUN) if row["step"] > 160)["replay_warmup"] < 1


@pytest.mark.slow
@pytest.mark.usefixtures("_small_segments")
@pytest.mark.parametrize("method", ["dqn-per", thorough("unreal")])
def test_other_workers_take_over_the_replay(method):
    def steps_in(checkpoint):
        """(observation, action, next observation) of all that can be drawn."""
        steps = []
        for snapshot in checkpoint.workers.values():
            tree, following = (snapshot["private"][f"replay.{n}"] for n in ("tree", "following"))
            saved = snapshot["appended"]["replay"]
            ring = RingBuffer(saved["tail"], len(following))
            streaming.RingStream(ring, 0, None).restore(saved, SegmentStore(RUN / "replay").read)
            shown, actions = ring.columns["obs"], ring.columns["action"]
            for slot in np.flatnonzero(tree[len(tree) // 2 :]):
                steps.append((*shown[slot], actions[following[slot]], *shown[following[slot]]))
        return set(steps)

    start(2400, method=method, settings={"replay_size": 2000, "replay_ratio": 0.1})
    before = steps_in(latest_checkpoint(RunFolder(RUN), print))
    covey.resume(RUN, workers=3, settings={"replay_size": 3000}, quiet=True)
    checkpoint = latest_checkpoint(RunFolder(RUN), print)
    assert len(checkpoint.workers) == 3
    assert steps_in(checkpoint) <= before
    assert len(steps_in(checkpoint)) >= len(before) - 3 * 17 > 1700  # a step for each cut
    covey.resume(RUN, workers=1, steps=2416, settings={"replay_warmup": 1900}, quiet=True)
    assert "replay_warmup" not in read_metrics(RUN)[-1]


def test_the_display_says_when_replay_is_warming_up(capfd):
    start(16, quiet=False)
    assert "replay is warming up" in capfd.readouterr().err
    start(16, out="warm", settings={"replay_warmup": 0}, quiet=False)
    assert "warming up" not in capfd.readouterr().err


class Wide(Counter):
    """Its observations fill a segment in 40 steps."""

    observation_space = gym.spaces.Box(0, 255, (100_000,), np.uint8)

    def reset(self, *, seed=None, options=None):
        return np.zeros(100_000, np.uint8), {}

    def step(self, action):
        self.count += 1
        return np.full(100_000, self.count[0] % 256, np.uint8), 0, False, False, {}


@pytest.mark.slow
@posix_only
def test_a_worker_that_dies_gets_its_replay_back(monkeypatch):

    class Dies(DQN):
        def learn(self, rollout, step):
            import os

            is_new, ring = not hasattr(self, "has_learned"), self.replay.buffer.ring
            self.has_learned = True
            if is_new and ring.count:
                np.save("restored", ring.read(ring.oldest, ring.count)["obs"][:, 0])
            if len(list(RUN.glob("replay/*"))) > 3 and step > 240 and first_time():
                os._exit(9)
            return super().learn(rollout, step)

    replace_built_in(monkeypatch, "dqn", Dies)
    settings = {"checkpoint_every": 0.01, "hidden_sizes": [], "envs_per_worker": 1}
    run = start(400, env=Wide, settings=settings | {"replay_warmup": 10**6}, sync="hogwild")
    restored = np.load("restored.npy")
    assert run.summary["restarts"] == 1
    assert len(restored) > 80
    assert (np.diff(restored) == 1).all()


def test_a_replay_too_big_is_refused_with_a_size_that_fits():
    with pytest.raises(covey.InputError, match=r"MB for replay.*replay_size=\d+\.") as refusal:
        start(16, settings={"replay_size": 10**13})
    assert not RUN.exists()
    assert int(str(refusal.value).rpartition("=")[2][:-1]) > 10**6


def test_a_large_array_of_mostly_zeros_is_saved_small_and_exactly():
    counts = torch.zeros(1000, 1000)
    counts[3, 4], counts[999, 999] = 7, -0.0
    RUN.mkdir()
    save_checkpoint(RunFolder(RUN), Checkpoint("", common={"counts": counts}))
    assert sum(path.stat().st_size for path in RUN.glob("checkpoints/*/*")) < 2000
    loaded = latest_checkpoint(RunFolder(RUN), print).common["counts"]
    assert (loaded.shape, loaded.numpy().tobytes()) == (counts.shape, counts.numpy().tobytes())
