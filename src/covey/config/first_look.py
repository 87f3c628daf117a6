"""Probing and surveying a run's environment, here or in a process of its own."""

import queue
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from typing import Any

from covey.config.settings import RunSettings
from covey.config.width import trial_width
from covey.envs.probe import Probe, probe
from covey.envs.source import EnvSource
from covey.envs.survey import Survey
from covey.runtime.process.channel import Channel
from covey.runtime.process.launch import ChildProcess, Ended, Event
from covey.runtime.process.watchdog import watched
from covey.runtime.settings import RecoverySettings
from covey.utils.settings import build

_LAST_WORDS = (
    "covey: The environment hung in native code, before the run had begun. If it was only slow, "
    "raise worker_timeout."
)


def look_at(
    source: EnvSource, asked: RunSettings, given: Mapping[str, Any], is_new_run: bool, plays: bool
) -> Probe:
    """Whoever asks for worker processes may have a simulator that crashes, or must not run here."""
    timeout, width = build(RecoverySettings, given).worker_timeout, trial_width(source, given)
    is_apart = (asked.workers or 1) > 1 or asked.sync not in (None, "local")
    is_apart = (is_apart or given.get("cluster", "none") != "none") and not source.is_instance
    with watched(timeout, _LAST_WORDS):
        found = probe(source, is_new_run, width, plays and not is_apart)
    return (
        found._replace(survey=_survey_apart(source, width, timeout))
        if plays and is_apart
        else found
    )


def _survey_apart(source: EnvSource, width: int, timeout: float) -> Survey | None:
    """Nothing, if the environment ends that process or hangs it. Its workers will say why."""
    events, play = queue.SimpleQueue[Event](), partial(probe, source, width=width, plays=True)

    def task(channel: Channel) -> None:  # sent whole, so that PyTorch is not imported for it
        channel.send([play().survey])

    try:
        process = ChildProcess(task, events.put, timeout)
    except Exception:  # it cannot be sent, for which the run will be refused
        return None
    with closing(process):
        while not isinstance(event := events.get(), list | Ended):
            pass
    return event[0] if isinstance(event, list) else None
