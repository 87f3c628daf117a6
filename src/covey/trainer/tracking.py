"""`--track`: each tracker has a process, so that none can slow a run, stop it or hang it."""

import queue
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Self

from covey.config.resolved import Config
from covey.runtime.process.launch import ChildProcess, Ended, Event
from covey.storage.folder import FolderGone, RunFolder
from covey.storage.logs import Row, curves_in
from covey.trainer.incidents import Incidents
from covey.trainer.trackers import Closing, Opening, Point, serve
from covey.utils.arguments import flat_and_shareable
from covey.utils.settings import as_typed


class Tracking:
    def __init__(
        self, config: Config, folder: RunFolder, run_id: str, incidents: Incidents
    ) -> None:
        self._folder, self._incidents, source = folder, incidents, config.task.source
        self._events: queue.SimpleQueue[tuple[str, Event]] = queue.SimpleQueue()
        self._processes: dict[str, ChildProcess] = {}
        for name in config.run.track or ():
            settings = {"env": source.name, **config.values(), "env_args": dict(source.args)}
            opening = Opening(run_id, folder.path.resolve().name, _plain(settings))
            self._processes[name] = ChildProcess(
                partial(serve, name, opening),
                partial(lambda name, event: self._events.put((name, event)), name),
                config.recovery.worker_timeout,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            with suppress(FolderGone):
                files = [self._folder.agent(), self._folder.agent(best=True)]
                files = [file.absolute() for file in files if file.exists()]
                self._tell(Closing(list(map(str, files)), has_failed=failure is not None))
                while self._processes:
                    self._hear(*self._events.get())
        finally:
            for process in self._processes.values():
                process.close()

    def update(self, row: Row) -> None:
        while not self._events.empty():
            self._hear(*self._events.get())
        if self._processes:
            self._tell(Point(int(row["step"] or 0), curves_in(row)))
            if (score := row.get("eval_score")) is not None:
                self._tell(Point(int(row["eval_step"] or 0), {"eval_score": score}))

    def _tell(self, message: Point | Closing) -> None:
        for process in self._processes.values():
            process.tell(message)

    def _hear(self, name: str, event: Event) -> None:
        if isinstance(event, Ended):
            self._processes.pop(name).close()
            if event.problem:
                self._incidents.setback(f"The tracker {name} {event.problem}")


def _plain(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value if isinstance(value, int | float) else as_typed(value)
        for name, value in flat_and_shareable(settings).items()
    }
