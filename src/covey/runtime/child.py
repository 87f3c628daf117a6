"""Where a worker process begins. The user's script is not run again, so it needs no main guard."""

import faulthandler
import os
import pickle
import signal
import sys
import threading
import traceback

FINISHED = 86
"""The exit status of a worker that did its work. Native code that gives up may well use 0."""


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the supervisor to answer
    faulthandler.enable()

    # Take the pipes for ourselves, so that an environment that prints or reads cannot touch them.
    inbox, outbox = os.dup(0), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    def send(message: object) -> None:
        pickle.dump(message, outbox)
        outbox.flush()

    with os.fdopen(inbox, "rb", closefd=False) as pipe:
        payload = pickle.load(pipe)
    threading.Thread(target=_end_with_supervisor, args=(inbox,), daemon=True).start()
    try:
        pickle.loads(payload)(send)
    except BaseException:
        send(traceback.format_exc())
        return 1
    return FINISHED


def _end_with_supervisor(inbox: int) -> None:
    """The supervisor sends nothing more, so this read returns only when it is gone."""
    os.read(inbox, 1)
    os._exit(1)


if __name__ == "__main__":
    sys.exit(main())
