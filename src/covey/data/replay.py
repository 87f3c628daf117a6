"""Experience replay (Lin 1992), which stores each frame once.

Every observation is one row, linked to the row before it in its episode. So stacks of frames and
windows of several steps are put together as they are drawn, and cannot leave their episode.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from covey.data.ring import Columns, RingBuffer
from covey.data.rollout import Rollout
from covey.data.rows import blank_row, newest_frames
from covey.data.transitions import Sequences, Slots, Transitions, Windows
from covey.kernels import chains, sum_tree
from covey.kernels.chains import NONE, Chains
from covey.spaces import Observations, Spaces


class Piece(NamedTuple):
    """Rows of another replay."""

    rows: Columns
    is_linked: NDArray[np.bool_]
    """A step led to it from the row before."""
    is_whole: NDArray[np.bool_]
    returns: NDArray[np.float32]
    weights: NDArray[np.float64]


class Replay:
    """With `needs_returns`, a step cannot be drawn until it has been given its return."""

    def __init__(
        self,
        spaces: Spaces,
        frame_stack: int,
        envs: int,
        capacity: int,
        needs_returns: bool = False,
    ) -> None:
        self._stack, self._needs_returns = frame_stack, needs_returns
        self._fields = list(spaces.blank_observations(0))
        self.ring = RingBuffer(blank_row(spaces, frame_stack), capacity)
        self._heads = np.full(envs, NONE)
        """The slot of what each environment shows now."""
        self._top_weight = np.ones(1)
        self._chains = Chains(
            previous=self.ring.columns["previous"],
            rewards=self.ring.columns["reward"],
            terminated=self.ring.columns["terminated"],
            following=np.full(capacity, NONE, np.int32),
            is_whole=np.zeros(capacity, bool),
            returns=np.zeros(capacity, np.float32),
            tree=sum_tree.empty_tree(capacity),
        )

    @property
    def index(self) -> dict[str, Tensor]:
        """All that it keeps beside the ring."""
        arrays = {"heads": self._heads, "top_weight": self._top_weight}
        for name in ("following", "is_whole", "returns", "tree"):
            arrays[name] = getattr(self._chains, name)
        return {name: torch.from_numpy(array) for name, array in arrays.items()}

    @property
    def can_draw(self) -> bool:
        return bool(self._chains.tree[1] > 0)

    def add(self, rollout: Rollout) -> Slots:
        """Returns the [T, B] slots of the observations that the steps led to."""
        ring, last, finals = self.ring, rollout.last_observations, rollout.final_observations
        shown = {
            name: np.concatenate([rows.numpy(), last[name].numpy()[None]])
            for name, rows in rollout.observations.items()
        }
        shown = newest_frames(shown, self._stack)
        final = newest_frames({name: rows.numpy() for name, rows in finals.items()}, self._stack)
        # By time and environment: a row for where the step led, and one if an episode starts.
        has_row = np.zeros((len(rollout.reset) + 1, 2, len(self._heads)), bool)
        has_row[1:, 0], has_row[1:, 1] = rollout.valid.numpy(), rollout.reset.numpy()
        has_row[0, 1] = ~self._go_on(shown)
        slots: Slots = (ring.count - 1 + has_row.cumsum().reshape(has_row.shape)) % ring.capacity
        slots[0, 0] = self._heads
        current = np.where(has_row[:, 1], slots[:, 1], slots[:, 0])

        def rows(of_steps: NDArray[Any], of_starts: Any) -> NDArray[Any]:
            table = np.empty(has_row.shape + of_steps.shape[2:], of_steps.dtype)
            table[1:, 0], table[:, 1] = of_steps, of_starts
            return table[has_row]

        new = {
            "action": rows(rollout.actions.numpy(), 0),
            "reward": rows(rollout.rewards.numpy(), 0),
            "terminated": rows(rollout.terminated.numpy(), False),
            "previous": rows(current[:-1], NONE),
        }
        is_final = rows(rollout.terminated.numpy() | rollout.truncated.numpy(), False)
        for name, field in shown.items():
            new[name] = rows(field[1:], field)
            new[name][is_final] = final[name]
        ring.append(new)
        self._heads[:] = current[-1]
        weight = 0.0 if self._needs_returns else self._top_weight[0]
        chains.link(self._chains, slots[has_row], self._stack, weight)
        return slots[1:, 0]

    def take_over(self, piece: Piece) -> None:
        ring, links = self.ring, self._chains
        slots = ring.slots(ring.count, ring.count + len(piece.is_linked))
        ring.append(piece.rows | {"previous": np.where(piece.is_linked, np.roll(slots, 1), NONE)})
        chains.link(links, slots, self._stack, 0.0)
        links.is_whole[slots] &= piece.is_whole
        links.returns[slots] = piece.returns
        self.set_priorities(slots, torch.from_numpy(piece.weights * links.is_whole[slots]))

    def add_episodes(self, rows: Columns, is_linked: NDArray[np.bool_]) -> None:
        """Steps that no environment of this worker is in the middle of."""
        count, unknown = len(is_linked), np.full(len(is_linked), np.nan, np.float32)
        weights = self._top_weight.repeat(count)
        self.take_over(Piece(rows, is_linked, np.ones(count, bool), unknown, weights))

    def episode_until(self, end: int, most: int) -> Slots:
        """The slots that lead to that one, as far back as they are kept, and at most so many."""
        previous, following, slots = self._chains.previous, self._chains.following, [end]
        while len(slots) < most:
            before = previous[slots[-1]]
            if before == NONE or following[before] != slots[-1]:
                break
            slots.append(before)
        return np.array(slots[::-1], np.int64)

    def sample(
        self, count: int, rng: np.random.Generator, n_step: int, gamma: float
    ) -> Transitions:
        """One from each of `count` equal shares of the total priority."""
        slots = sum_tree.find(self._chains.tree, (np.arange(count) + rng.random(count)) / count)
        return Transitions(self, slots, n_step, gamma)

    def priorities(self, slots: Slots) -> Tensor:
        return torch.from_numpy(sum_tree.leaves(self._chains.tree)[slots])

    def set_priorities(self, slots: Slots, priorities: Tensor) -> None:
        """A new step gets the largest that any has had. Until this is called, that is 1."""
        sum_tree.set_weights(self._chains.tree, slots, priorities.double().numpy())
        self._top_weight[0] = max(self._top_weight[0], priorities.max().item())

    def observations(self, slots: Slots) -> dict[str, Tensor]:
        """[S, N, ...], as a policy takes them, from [S, N] slots or from one row of [N]."""
        columns, is_stacked = self.ring.columns, self._stack > 1
        rows, slots = np.atleast_2d(slots).shape, slots.ravel()
        batch = {
            name: self._stacks(slots)
            if is_stacked and name == "obs"
            else columns[name].take(slots, 0)
            for name in self._fields
        }
        return {
            name: torch.from_numpy(field.reshape(rows + field.shape[1:]))
            for name, field in batch.items()
        }

    def actions(self, slots: Slots) -> Tensor:
        return torch.from_numpy(self.ring.columns["action"][self._chains.following[slots]])

    def windows(self, slots: Slots, steps: int, gamma: float) -> Windows:
        """Each is shorter than `steps` if its episode ends first, or has got no further yet."""
        rewards, discounts, ends, _ = chains.look_ahead(self._chains, slots, steps, gamma)
        return Windows(torch.from_numpy(rewards), torch.from_numpy(discounts), ends)

    def sequences(self, starts: Slots, steps: int) -> Sequences:
        rows = [starts]
        for _ in range(steps):
            following = self._chains.following[rows[-1]]
            rows.append(np.where(following == NONE, rows[-1], following))
        slots = np.stack(rows)
        led_to = (self.ring.columns[name][slots[1:]] for name in ("action", "reward", "terminated"))
        steps_taken = map(torch.from_numpy, (slots[1:] != slots[:-1], *led_to))
        return Sequences(self.observations(slots), *steps_taken)

    def lead_ups(self, slots: Slots, length: int) -> Slots:
        """[length, N] slots that end in these. Where a chain has no more, its first fills in."""
        links, rows = self._chains, [slots]
        for _ in range(length - 1):
            before = links.previous[rows[0]]
            is_kept = (before != NONE) & (links.following[before] == rows[0])
            rows.insert(0, np.where(is_kept & links.is_whole[before], before, rows[0]))
        return np.stack(rows)

    def every_step(self) -> tuple[Slots, NDArray[np.float32]]:
        """All the slots that a step leads on from, and those steps' rewards."""
        slots = np.flatnonzero(self._chains.is_whole)
        return slots, self._chains.rewards[self._chains.following[slots]]

    def returns(self, slots: Slots) -> Tensor:
        return torch.from_numpy(self._chains.returns[slots])

    def due_a_return(self, steps: int) -> Slots:
        """The slots that have no return, and whose windows of `steps` can grow no longer."""
        slots = np.flatnonzero(self._chains.is_whole & np.isnan(self._chains.returns))
        _, discounts, ends, lengths = chains.look_ahead(self._chains, slots, steps, 1.0)
        return slots.compress((lengths == steps) | (discounts == 0) | ~np.isin(ends, self._heads))

    def give_returns(self, slots: Slots, returns: Tensor) -> None:
        self._chains.returns[slots] = returns.numpy()
        sum_tree.set_weights(self._chains.tree, slots, self._top_weight.repeat(len(slots)))

    def sum_returns(self, ends: Slots, values: Tensor, gamma: float) -> None:
        """Give returns to all the steps that led to `ends`, oldest end first."""
        chains.sum_back(self._chains, ends, values.numpy(), gamma, self._top_weight[0])

    def _go_on(self, shown: Observations) -> NDArray[np.bool_]:
        """Which environments are where they were left. After a restart, some may not be."""
        is_same: NDArray[np.bool_] = self._heads != NONE
        for name, field in shown.items():
            is_equal = self.ring.columns[name][self._heads] == field[0]
            is_same &= is_equal.reshape(len(is_same), -1).all(1)
        return is_same

    def _stacks(self, slots: Slots) -> NDArray[np.uint8]:
        frames = self.ring.columns["obs"]
        _, height, width, colors = frames.shape
        flat = frames.reshape(len(frames), -1)
        stacks = chains.stack_frames(self._chains.previous, flat, slots, self._stack)
        stacks = stacks.reshape(len(slots), height, width, colors, self._stack)
        return stacks.swapaxes(3, 4).reshape(len(slots), height, width, colors * self._stack)
