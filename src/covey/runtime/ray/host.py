"""What runs on a node: a Ray actor that holds one of covey's usual worker processes."""

import os
import pickle
import queue
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from covey.runtime.process.channel import Bulletin, Channel
from covey.runtime.process.launch import ChildProcess, Event
from covey.utils import user_files
from covey.version import __version__

LISTEN_SECONDS = 1.0


class WorkerPayload(NamedTuple):
    """A task stays bytes on its way, and its messages do, so that only the ends load PyTorch."""

    task: bytes
    timeout: float
    import_paths: list[Path] | None
    """None on the supervisor's own machine, where files are used as they lie."""
    folder: Path
    """The supervisor's current one."""


class Host:
    def __init__(self) -> None:
        self._events: queue.SimpleQueue[Event] = queue.SimpleQueue()

    def version(self) -> str:
        return __version__

    def start(self, payload: WorkerPayload) -> None:
        self._process = ChildProcess(partial(_open, payload), self._events.put, payload.timeout)

    def tell(self, data: bytes | Bulletin) -> None:
        self._process.tell(data)

    def listen(self) -> list[Event]:
        """It answers soon even with nothing to say, so silence means that the node is lost."""
        events = []
        with suppress(queue.Empty):
            events.append(self._events.get(timeout=LISTEN_SECONDS))
            while True:
                events.append(self._events.get_nowait())
        return events


def _open(payload: WorkerPayload, channel: Channel) -> None:
    if payload.import_paths is not None:
        user_files.look_in_copies(Path.cwd())  # where Ray has unpacked them
        # Last, so that a package which the node has whole is not hidden by a few of its files.
        sys.path += [str(user_files.copy_of(path)) for path in payload.import_paths]
    with suppress(FileNotFoundError):  # nothing was sent from there
        os.chdir(user_files.copy_of(payload.folder))
    in_bytes = Channel(
        lambda messages: channel.send([pickle.dumps(messages)]),
        lambda: pickle.loads(channel.receive()),
        channel.latest_bulletin,
    )
    pickle.loads(payload.task)(in_bytes)
