import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from support.methods import build_method
from tasks import Catch

from covey.exploration.pseudo_counts import DensitySettings, PseudoCounts
from covey.ops.images import area_overlaps
from covey.ops.values import count_bonus
from covey.runtime.sync import AsynchronousSync
from covey.spaces import Spaces

IMAGE = Box(0, 255, (42, 42), np.uint8)


def model(name="cts", space=IMAGE, stack=1, **settings):
    spaces = Spaces(space, Discrete(2))
    return PseudoCounts(name, DensitySettings(**settings), spaces, stack, AsynchronousSync())


class PlainTree:
    """One pixel's model, written as a recursion over dictionaries."""

    def __init__(self):
        self.counts, self.weights = {}, {}

    def learn(self, symbol, context, path=(), rate=None):
        counts = self.counts.setdefault(path, [0] * 8)
        rate = rate or 1 / (sum(counts) + 2)
        before = (counts[symbol] + 1 / 8) / (sum(counts) + 1)
        counts[symbol] += 1
        after = (counts[symbol] + 1 / 8) / (sum(counts) + 1)
        if not context:
            return before, after
        below, below_after = self.learn(symbol, context[1:], (*path, context[0]), rate)
        weight = self.weights.get(path, 0.5)
        mixed = weight * before + (1 - weight) * below
        share = weight * before / mixed
        self.weights[path] = (1 - rate) * share + rate * (1 - share)
        return mixed, weight * after + (1 - weight) * below_after


def test_the_plain_tree_gives_the_worked_figures():
    tree = PlainTree()
    found = [tree.learn(3, (left, 0, 0, 0)) for left in (0, 0, 1, 1)]
    worked = [(1 / 8, 9 / 16), (9 / 16, 17 / 24), (5 / 12, 43 / 64), (909 / 1280, 1889 / 2400)]
    assert np.array(found) == pytest.approx(np.array(worked))


@pytest.mark.parametrize(("name", "depth"), [("cts", 4), ("pixel-counts", 0)])
def test_the_kernel_equals_a_plain_tree_for_each_pixel_frame_by_frame(name, depth):
    frames = np.random.default_rng(0).choice([0, 0, 3, 7], (60, 5, 5)).astype(np.uint8)
    trees, expected = {place: PlainTree() for place in np.ndindex(5, 5)}, []
    for frame in np.pad(frames, ((0, 0), (1, 0), (1, 1))):
        logs = np.zeros(2)
        for (y, x), tree in trees.items():
            context = (frame[y + 1, x], frame[y, x + 1], frame[y, x], frame[y, x + 2])
            logs += np.log(tree.learn(frame[y + 1, x + 1], context[:depth]))
        expected.append((logs[1] - logs[0], logs[1]))
    counts = model(name, density_size=5)
    found = [torch.stack(counts.learn(some), 1) for some in torch.from_numpy(frames).split(25)]
    assert torch.cat(found).numpy() == pytest.approx(np.array(expected))


def test_a_frame_shown_a_hundred_times_has_the_worked_count():
    frame = torch.from_numpy(np.random.default_rng(0).integers(8, size=(42, 42), dtype=np.uint8))
    gains, after = model().learn(frame.expand(100, 42, 42).contiguous())
    bonuses = 0.05 * count_bonus(gains, after)
    assert (gains[-1].item(), bonuses[-1].item()) == pytest.approx((0.154164, 0.0203964), rel=1e-5)
    assert bonuses[0] == pytest.approx(0.5)  # a gain far past what exp can hold is a count of 0


def test_the_bonus_of_every_frame_in_a_loop_fades_as_one_over_the_root_of_its_visits():
    rng = np.random.default_rng(0)
    scene, sprite = rng.integers(2, size=(12, 12)), rng.integers(4, size=(4, 3))
    loop = np.tile(scene, (9, 1, 1)).astype(np.uint8)
    for place, frame in enumerate(loop):
        frame[4:8, place : place + 3] = sprite
    loop = torch.from_numpy(loop.repeat(20, 0))  # it lingers, which keeps the trees switching
    counts = model(density_size=12)
    most = [count_bonus(*counts.learn(loop)).max().item() for _ in range(400)]
    assert most[399] / most[24] == pytest.approx(1 / 4, rel=0.2)


def test_the_method_learns_from_the_reward_and_the_bonus_together(monkeypatch):
    method, collect = build_method(Catch, method="a3c-cts", envs_per_worker=1, rollout_steps=5)
    rollout, learned = collect(), []
    monkeypatch.setattr(method, "learn", lambda seen, step: learned.append(seen.rewards) or {})
    method.update(rollout, 0)
    bonuses = 0.05 * model(space=Catch.observation_space).reward(rollout)
    assert bonuses[0] == pytest.approx(0.5)
    torch.testing.assert_close(learned[0], rollout.rewards + bonuses.float())


def test_no_gain_means_no_bonus():
    assert count_bonus(torch.tensor([0.0, -1.0]), torch.tensor([-5.0, -5.0])).tolist() == [0, 0]


def test_images_are_resized_by_area():
    assert area_overlaps(3, 2).tolist() == [[2, 1, 0], [0, 1, 2]]


@pytest.mark.parametrize(
    ("space", "stack", "pixel", "level"),
    [
        (IMAGE, 1, 255, 7),
        (IMAGE, 1, 31, 0),
        (IMAGE, 1, 32, 1),
        (Box(0, 255, (20, 30, 3), np.uint8), 1, [0, 255, 0], 4),
        (Box(0, 255, (20, 30, 3), np.uint8), 3, [255, 255, 64], 2),
        (Box(-1, 1, (2, 20, 30)), 1, [[[1]], [[0]]], 5),
    ],
)
def test_the_model_sees_the_newest_frame_in_grey(space, stack, pixel, level):
    class Seen:
        rewards, valid = torch.zeros(1, 1), torch.ones(1, 1, dtype=torch.bool)
        next_observations = {  # noqa: RUF012
            "obs.eye": torch.from_numpy(np.full((1, 1, *space.shape), pixel, space.dtype))
        }

    counts = model("pixel-counts", Dict(dial=Discrete(2), eye=space), stack, density_size=3)
    counts.reward(Seen)
    assert counts.counts.sum((0, 1)).tolist() == [9 * (shade == level) for shade in range(8)]
