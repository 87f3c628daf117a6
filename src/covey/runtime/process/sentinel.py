"""A script that ends its parent once that falls silent, as native code can make it.

It shares its parent's process group, so Ctrl-Z suspends both. It imports nothing of covey's.
"""

import os
import select
import signal
import sys
import time

TICK_SECONDS = 0.25


def main(patience: float, message: str) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    parent, silent_ticks = os.getppid(), 0
    while silent_ticks * TICK_SECONDS < patience:
        silent_ticks += 1
        if select.select([0], [], [], TICK_SECONDS)[0]:
            if not os.read(0, 4096):
                return
            silent_ticks = 0
        if os.getppid() != parent:
            return
    try:
        os.kill(parent, signal.SIGUSR1)  # which prints its stack
        time.sleep(TICK_SECONDS)
        print(message, file=sys.stderr, flush=True)
    finally:
        os.kill(parent, signal.SIGKILL)


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2])
