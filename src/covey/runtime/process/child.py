"""Where a worker process begins. The user's script is not run again, so it needs no main guard."""

import gc
import os
import pickle
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO, Any

from covey.runtime.process.channel import Bulletin, Channel
from covey.utils.heartbeat import heartbeat
from covey.utils.processes import end_own_group, lead_group
from covey.utils.system import collect_garbage_seldom, keep_freed_memory
from covey.utils.terminal import unbreakable_output

FINISHED = 86
"""The exit status of a worker that did its work. Native code that gives up may well use 0."""
TICK_SECONDS = 0.25


def main() -> int:
    keep_freed_memory()
    collect_garbage_seldom()
    terminations: list[float] = []
    lead_group(on_terminate=lambda: terminations.append(time.monotonic()))

    # Take the pipes for ourselves, so that an environment that prints or reads cannot touch them.
    # The inbox is never closed: that would wait at exit for the thread that reads it.
    inbox, outbox = os.fdopen(os.dup(0), "rb", closefd=False), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    turn = threading.Lock()

    def send(kind: str, content: object) -> None:
        data = pickle.dumps((kind, content))
        with turn:
            try:
                outbox.write(data)
                outbox.flush()
            except OSError:  # a broken pipe, which Windows calls an invalid argument
                end_own_group()

    payload, told = pickle.load(inbox), queue.SimpleQueue[Any]()
    bulletins: list[Bulletin | None] = [None]
    threading.Thread(target=_listen, args=(inbox, told, bulletins), daemon=True).start()
    threading.Thread(target=_show_life, args=(send, terminations), daemon=True).start()
    try:
        with unbreakable_output():
            work = pickle.loads(payload)
            gc.freeze()  # what that imported is not garbage
            work(Channel(partial(send, "message"), partial(_receive, told), lambda: bulletins[0]))
    except BaseException:
        send("traceback", traceback.format_exc())
        return 1
    return FINISHED


def _show_life(send: Callable[[str, object], None], terminations: list[float]) -> None:
    """Speak up only if the main thread has got somewhere. Importing a module counts."""
    before = None
    while True:
        if (progress := (heartbeat.beats, len(sys.modules))) != before:
            before = progress
            send("beat", heartbeat.is_starting)
        # A job scheduler signals every process. The wait lets the supervisor hear it first.
        if terminations and time.monotonic() > terminations[0] + 2 * TICK_SECONDS:
            terminations.clear()
            send("sigterm", None)
        time.sleep(TICK_SECONDS)


def _listen(inbox: IO[bytes], told: queue.SimpleQueue[Any], bulletins: list[Any]) -> None:
    """The pipe closes only when the supervisor is gone."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            if isinstance(content := pickle.load(inbox), Bulletin):
                bulletins[0] = content
            else:
                told.put(content)
    end_own_group()


def _receive(told: queue.SimpleQueue[Any]) -> Any:
    while True:
        heartbeat.beat(starting=True)  # the one that is hung is the one awaited
        with suppress(queue.Empty):
            return told.get(timeout=TICK_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
