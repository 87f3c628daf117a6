"""Replay against a list that keeps every step whole."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st

from covey.data.replay import Replay
from covey.data.rollout import Rollout
from covey.data.rows import bytes_per_row
from covey.data.transitions import Transitions
from covey.kernels import sum_tree
from covey.spaces import MASK, Spaces

GAMMA = 0.5


class World:
    """Environments whose every frame holds a number of its own, in two colour channels."""

    def __init__(self, seed, envs, stack, capacity, needs_returns=False):
        self.rng, self.stack, self.frames = np.random.default_rng(seed), stack, 0
        spaces = Spaces(Box(0, 255, (1, 1, 2 * stack), np.uint8), Discrete(3))
        self.replay = Replay(spaces, stack, envs, capacity, needs_returns)
        self.shown = [self.new_stack() for _ in range(envs)]
        self.steps = {}
        """By the stack that each began from: (action, reward, terminated, the next stack)."""

    def new_stack(self, old=None):
        self.frames += 1
        frame = divmod(self.frames, 256)
        return frame * self.stack if old is None else old[2:] + frame

    def batch(self, stacks, *shape):
        images = np.array(stacks, np.uint8).reshape(*shape, 1, 1, 2 * self.stack)
        return {"obs": images, MASK: images[..., 0, 0, -1:] % 3 != np.arange(3)}

    def play(self, length):
        shape = (length, len(self.shown))
        actions = self.rng.integers(3, size=shape)
        rewards = self.rng.integers(9, size=shape).astype(np.float32)
        ends = self.rng.choice(["", "lost life", "over", "limit"], shape, p=[0.7, 0.1, 0.1, 0.1])
        terminated, reset = np.isin(ends, ["lost life", "over"]), np.isin(ends, ["over", "limit"])
        shown, finals = list(self.shown), []
        for at in np.ndindex(shape):
            following = self.new_stack(self.shown[at[1]])
            self.steps[self.shown[at[1]]] = (actions[at], rewards[at], terminated[at], following)
            finals += [following] * bool(ends[at])
            self.shown[at[1]] = self.new_stack() if reset[at] else following
            shown.append(self.shown[at[1]])
        seen, finals = self.batch(shown, length + 1, shape[1]), self.batch(finals, len(finals))
        columns = {"actions": actions, "rewards": rewards, "terminated": terminated, "reset": reset}
        rollout = Rollout(
            observations={name: torch.from_numpy(rows[:-1]) for name, rows in seen.items()},
            last_observations={name: torch.from_numpy(rows[-1]) for name, rows in seen.items()},
            final_observations={name: torch.from_numpy(rows) for name, rows in finals.items()},
            truncated=torch.from_numpy(ends == "limit"),
            valid=torch.ones(shape, dtype=torch.bool),
            **{name: torch.from_numpy(column) for name, column in columns.items()},
            **dict.fromkeys(("log_probs", "initial_state", "states")),
        )
        return self.replay.add(rollout)[ends != ""]

    def window(self, stack, steps):
        total, discount = 0, 1
        while steps and discount and stack in self.steps:
            _, reward, terminated, stack = self.steps[stack]
            total, discount = total + discount * reward, discount * GAMMA * (not terminated)
            steps -= 1
        return total, discount, stack

    def stacks_in(self, slots):
        seen = self.replay.observations(slots)
        assert torch.equal(seen[MASK], seen["obs"][..., 0, 0, -1:] % 3 != torch.arange(3))
        return [tuple(stack) for stack in seen["obs"].reshape(len(slots), 2 * self.stack).tolist()]

    def drawable(self):
        return np.flatnonzero(self.replay.priorities(np.arange(self.replay.ring.capacity)))


@pytest.mark.slow
@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 4), st.integers(1, 5))
def test_windows_equal_a_scan_of_every_step_however_the_ring_wraps(seed, envs, stack, steps):
    world = World(seed, envs, stack, capacity=41 * envs)
    for rollout in range(30):
        world.play(1 + rollout % 4)
        if rollout == 20:  # as after a restart
            world.shown[0] = world.new_stack()
        slots = world.drawable()
        starts = world.stacks_in(slots)
        batch = Transitions(world.replay, slots, steps, GAMMA)
        ends = map(tuple, batch.next_observations["obs"].reshape(len(slots), 2 * stack).tolist())
        found = list(zip(batch.rewards.tolist(), batch.discounts.tolist(), ends, strict=True))
        assert found == [world.window(start, steps) for start in starts]
        assert world.replay.actions(slots).tolist() == [world.steps[start][0] for start in starts]
        newest = list(world.steps)[-10 * envs :]
        assert set(newest) <= set(starts)
    assert world.replay.ring.count > world.replay.ring.capacity


@given(st.integers(0, 999))
def test_a_step_waits_for_its_episodes_return(seed):
    world = World(seed, envs=2, stack=2, capacity=40, needs_returns=True)
    for _ in range(20):
        ends = world.play(3)
        world.replay.sum_returns(ends, torch.full((len(ends),), 8.0), GAMMA)
        slots = world.drawable()
        windows = [world.window(start, 999) for start in world.stacks_in(slots)]
        assert world.replay.returns(slots).tolist() == pytest.approx(
            [r + 8 * g for r, g, _ in windows]
        )
        assert not any(discount and end in world.shown for _, discount, end in windows)
    assert len(slots)


@given(st.integers(0, 999))
def test_a_return_is_due_once_its_window_can_grow_no_longer(seed):
    world = World(seed, envs=2, stack=1, capacity=200, needs_returns=True)
    world.play(20)
    due = world.replay.due_a_return(3)
    complete = [
        start
        for start in world.steps
        if not (window := world.window(start, 3))[1] > GAMMA**3 or window[2] not in world.shown
    ]
    assert sorted(world.stacks_in(due)) == sorted(complete)
    assert not world.replay.can_draw
    world.replay.give_returns(due, torch.zeros(len(due)))
    assert world.drawable().tolist() == due.tolist()
    assert not len(world.replay.due_a_return(3))


def test_three_steps_are_drawn_at_the_rates_of_their_weights_and_a_new_one_gets_the_top():
    world = World(0, envs=1, stack=1, capacity=20)
    world.play(3)
    slots = world.drawable()
    world.replay.set_priorities(slots, torch.tensor([1.0, 3.0, 6.0]))
    drawn = world.replay.sample(1000, np.random.default_rng(0), 1, GAMMA).slots
    assert [(drawn == slot).sum() for slot in slots] == [100, 300, 600]
    world.play(1)
    assert world.replay.priorities(world.drawable()).tolist() == [1, 3, 6, 6]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=40).filter(any))
def test_tree_lookups_equal_a_search_of_the_running_sum(weights):
    tree, shares = sum_tree.empty_tree(len(weights)), np.random.default_rng(0).random(50)
    slots = np.arange(len(weights))
    sum_tree.set_weights(tree, slots, np.full(len(weights), 1e17))  # which must leave no trace
    sum_tree.set_weights(tree, slots, np.array(weights, float))
    expected = np.searchsorted(np.cumsum(weights), shares * sum(weights), side="right")
    assert sum_tree.find(tree, shares).tolist() == expected.tolist()
    assert all(weights[slot] for slot in sum_tree.find(tree, np.array([0.0, 1.0])))


def test_a_stack_of_four_takes_little_more_than_one_frame():
    spaces = Spaces(Box(0, 255, (42, 40, 4), np.uint8), Discrete(18))
    replay = Replay(spaces, 4, envs=1, capacity=1024)
    arrays = [*replay.ring.columns.values(), *replay.index.values()]
    size = sum(array.nbytes for array in arrays) / 1024
    assert size == pytest.approx(bytes_per_row(spaces, 4), abs=1)
    assert size < 1.04 * 42 * 40
