"""The best of many trials is partly the luckiest. So the leaders race again, on fresh seeds."""

import queue
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from covey.runtime.process.launch import ChildProcess, Ended, Event
from covey.tools.sweep.trial import Failed, Result, Trial

LEADERS = 2
SEEDS = 3
DEFAULTS = "defaults"


class Standing(NamedTuple):
    name: str
    value: float
    mean_score: float
    outcome: str
    run: str
    """Its first run's folder, within the sweep's."""


def race(
    entries: Mapping[str, Trial], jobs: int, out: Path, say: Callable[[str], None]
) -> list[Standing]:
    """Best first. One that fails on any seed is out, and the defaults win a tie."""
    events, waiting = queue.SimpleQueue[tuple[str, Event]](), list(entries)
    running, standings = dict[str, ChildProcess](), []
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                name = waiting.pop(0)
                running[name] = entries[name].start(name, events)
            name, event = events.get()
            match event:
                case [Result(value, mean_score, outcome)]:
                    run = next(iter(entries[name].folders.values())).relative_to(out).as_posix()
                    standings.append(Standing(name, value, mean_score, outcome, run))
                    say(f"On fresh seeds, {name}: {outcome}")
                case [Failed(reason)] | Ended(str(reason)):
                    say(f"On fresh seeds, {name}: failed ({reason.strip().splitlines()[0]})")
            if isinstance(event, Ended):
                running.pop(name).close()
    finally:
        for process in running.values():
            process.close()
    return sorted(standings, key=lambda x: (x.value, x.mean_score, x.name == DEFAULTS))[::-1]
