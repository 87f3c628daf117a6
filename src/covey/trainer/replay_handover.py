"""A checkpoint's replay, for workers other than those that saved it."""

from collections.abc import Mapping
from typing import Any

from covey.data.ring import RingBuffer
from covey.runtime.job import Job, Message, Segment
from covey.runtime.streaming import RingStream
from covey.runtime.sync import AsynchronousSync
from covey.storage.segments import SegmentStore

_NAME = "replay"


def hand_over_replay(
    job: Job, snapshots: Mapping[str, Mapping[str, Any]], store: SegmentStore
) -> dict[str, dict[str, Any]]:
    """A snapshot for each of the job's workers, which holds its share and nothing else."""
    from covey.data.handover import SavedReplay, pieces_for  # Numba is slow to load

    def write(messages: list[Message]) -> None:
        for segment in messages:
            assert isinstance(segment, Segment)
            store.write(segment.name, segment.content)

    replays = []
    for snapshot in snapshots.values():
        if saved := snapshot["appended"].get(_NAME):
            index = {n.removeprefix(f"{_NAME}."): x.numpy() for n, x in snapshot["private"].items()}
            ring = RingBuffer(saved["tail"], len(index["following"]))
            RingStream(ring, 0, write).restore(saved, store.read)
            replays.append(SavedReplay(ring, index))

    shares = {}
    for worker in range(job.workers if replays else 0):
        method: Any = job.build_method(AsynchronousSync(worker))
        replay = method.replay.buffer
        for piece in pieces_for(worker, job.workers, replay.ring.capacity, replays):
            replay.take_over(piece)
        shares[str(worker)] = {
            "private": {f"{_NAME}.{name}": tensor for name, tensor in replay.index.items()},
            "appended": {_NAME: RingStream(replay.ring, worker, write).snapshot()},
        }
    return shares
