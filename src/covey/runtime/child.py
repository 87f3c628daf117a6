"""Where a worker process begins. The user's script is not run again, so it needs no main guard."""

import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Callable
from functools import partial

from covey.pulse import pulse
from covey.system import end_own_group, keep_freed_memory, lead_group

FINISHED = 86
"""The exit status of a worker that did its work. Native code that gives up may well use 0."""
TICK_SECONDS = 0.25


def main() -> int:
    keep_freed_memory()
    terminations: list[float] = []
    lead_group(on_terminate=lambda: terminations.append(time.monotonic()))

    # Take the pipes for ourselves, so that an environment that prints or reads cannot touch them.
    inbox, outbox = os.dup(0), os.fdopen(os.dup(1), "wb")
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
            except BrokenPipeError:
                end_own_group()

    with os.fdopen(inbox, "rb", closefd=False) as pipe:
        payload = pickle.load(pipe)
    threading.Thread(target=_end_with_supervisor, args=(inbox,), daemon=True).start()
    threading.Thread(target=_show_life, args=(send, terminations), daemon=True).start()
    try:
        pickle.loads(payload)(partial(send, "message"))
    except BaseException:
        send("traceback", traceback.format_exc())
        return 1
    return FINISHED


def _show_life(send: Callable[[str, object], None], terminations: list[float]) -> None:
    """Speak up only if the main thread has got somewhere. Importing a module counts."""
    before = None
    while True:
        if (progress := (pulse.beats, len(sys.modules))) != before:
            before = progress
            send("beat", pulse.is_starting)
        # A job scheduler signals every process. The wait lets the supervisor hear it first.
        if terminations and time.monotonic() > terminations[0] + 2 * TICK_SECONDS:
            terminations.clear()
            send("sigterm", None)
        time.sleep(TICK_SECONDS)


def _end_with_supervisor(inbox: int) -> None:
    """The supervisor sends nothing more, so this read returns only when it is gone."""
    os.read(inbox, 1)
    end_own_group()


if __name__ == "__main__":
    sys.exit(main())
