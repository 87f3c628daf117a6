"""The bounded queue from actors to a learner: a few slots of shared memory for each actor."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from covey.data.rollout import Rollout
from covey.methods.base import Method
from covey.runtime.collector import Experience
from covey.runtime.job import Job
from covey.runtime.process.counters import Counters, fence
from covey.spaces import ActionDecoder
from covey.utils.shared_block import SharedBlock

_EPISODE_BYTES = 16_384  # above what an episode and its logged `info` fields can take


def allocate_slots(job: Job, method: Method) -> SharedBlock:
    """Room for rollouts in which every step ends an episode. Unwritten pages cost nothing."""
    policy = method.policy
    actions = ActionDecoder(policy.spaces.action)
    observation = sum(field.nbytes for field in policy.spaces.blank_observations(1).values())
    row = 2 * observation + 8 * actions.width + policy.initial_state(1).nbytes + _EPISODE_BYTES
    slot = row * (method.settings.rollout_steps + 1) * job.envs_per_worker
    return SharedBlock.create(slot * job.workers * job.central.queue_length)


def encode(experience: Experience) -> bytes:
    tensors = {field.name: getattr(experience.rollout, field.name) for field in fields(Rollout)}
    arrays = _convert(tensors, Tensor.numpy)
    return pickle.dumps((arrays, experience.episodes), protocol=5)


class RolloutQueue:
    """Each actor writes its own slots and `sent` count. The learner writes every `taken` count."""

    def __init__(self, job: Job, counters: Counters, block: SharedBlock) -> None:
        self._length = job.central.queue_length
        self._sent, self._taken = counters["sent"], counters["taken"]
        self._slots = np.frombuffer(block.map(), np.uint8).reshape(job.workers, self._length, -1)

    def has_room(self, actor: int) -> bool:
        return bool(self._sent[actor] - self._taken[actor] < self._length)

    def put(self, actor: int, encoded: bytes) -> None:
        data = np.frombuffer(encoded, np.uint8)
        self._slots[actor, self._sent[actor] % self._length][: len(data)] = data
        fence()
        self._sent[actor] += 1

    def has_any(self) -> bool:
        return bool((self._sent > self._taken).any())

    def take_waiting(self) -> Iterator[Experience]:
        """One from each actor that has any, the least served first."""
        waiting = np.flatnonzero(self._sent > self._taken)
        fence()
        for actor in sorted(waiting, key=lambda actor: self._taken[actor]):
            arrays, episodes = pickle.loads(
                self._slots[actor, self._taken[actor] % self._length].data
            )
            fence()
            self._taken[actor] += 1
            yield Experience(Rollout(**_convert(arrays, torch.as_tensor)), episodes)


def side_by_side(parts: Sequence[Experience]) -> Experience:
    """One experience with the environments of them all."""
    if len(parts) == 1:
        return parts[0]
    rollouts = [part.rollout for part in parts]

    def joined(name: str) -> Any:
        axis = 0 if name in ("last_observations", "final_observations", "initial_state") else 1
        first, *_ = values = [getattr(rollout, name) for rollout in rollouts]
        if isinstance(first, dict):
            return {key: torch.cat([one[key] for one in values], axis) for key in first}
        return torch.cat(values, axis)

    merged = {field.name: joined(field.name) for field in fields(Rollout)}
    # Final observations go in row order, across all the parts.
    order = torch.cat([rollout.ended.nonzero()[:, 0] for rollout in rollouts]).argsort(stable=True)
    merged["final_observations"] = _convert(merged["final_observations"], lambda rows: rows[order])
    before = accumulate((rollout.steps for rollout in rollouts), initial=0)
    episodes = [
        (steps + offset, episode)
        for part, steps in zip(parts, before, strict=False)
        for offset, episode in part.episodes
    ]
    return Experience(Rollout(**merged), episodes)


def _convert(values: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    return {
        name: _convert(value, convert) if isinstance(value, dict) else convert(value)
        for name, value in values.items()
    }
