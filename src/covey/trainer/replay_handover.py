"""A checkpoint's replay, for workers other than those that saved it."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from covey.data.ring import RingBuffer
from covey.methods.teams import of_team
from covey.runtime.job import Job, Message, Segment
from covey.runtime.streaming import RingStream
from covey.runtime.sync import AsynchronousSync
from covey.storage.segments import SegmentStore


def hand_over_replay(
    job: Job, snapshots: Mapping[str, Mapping[str, Any]], store: SegmentStore
) -> dict[str, dict[str, Any]]:
    """A snapshot for each of the job's workers, which holds its share and nothing else."""
    from covey.data.handover import SavedReplay, pieces_for  # Numba is slow to load

    def write(messages: list[Message]) -> None:
        for segment in messages:
            assert isinstance(segment, Segment)
            store.write(segment.name, segment.content)

    replays = defaultdict[str, list[SavedReplay]](list)
    for snapshot in snapshots.values():
        for name, saved in snapshot["appended"].items():
            if name.rpartition("/")[2] == "replay":
                private = snapshot["private"].items()
                index = {
                    n.removeprefix(f"{name}."): x.numpy() for n, x in private if n.startswith(name)
                }
                ring = RingBuffer(saved["tail"], len(index["following"]))
                RingStream(ring, 0, write).restore(saved, store.read)
                replays[name].append(SavedReplay(ring, index))

    shares: dict[str, dict[str, Any]] = {}
    for worker in range(job.workers if replays else 0):
        share = shares[str(worker)] = {"private": {}, "appended": {}}
        teams: Any = job.build_method(AsynchronousSync(worker)).teams
        for number, team in enumerate(teams):
            [(name, replay)] = of_team(number, {"replay": team.replay.buffer}).items()
            for piece in pieces_for(worker, job.workers, replay.ring.capacity, replays[name]):
                replay.take_over(piece)
            share["private"] |= {f"{name}.{part}": array for part, array in replay.index.items()}
            share["appended"][name] = RingStream(replay.ring, worker, write).snapshot()
    return shares
