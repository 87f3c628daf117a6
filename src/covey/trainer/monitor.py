"""The owner of a run, from one checkpoint until the run stops or goes back to one."""

import math
import time
from dataclasses import replace
from typing import Any

from covey.methods.base import Method
from covey.runtime.job import Compiling, Failure, Message, Notice, Report, Segment, Snapshot, Start
from covey.storage.checkpoints import Checkpoint, save_checkpoint, segments_in_use
from covey.storage.model_file import require_finite
from covey.storage.segments import SegmentStore
from covey.trainer.context import RunContext
from covey.trainer.recorder import Recorder
from covey.utils.arguments import encode_arguments
from covey.utils.seeding import Stream, derive_seed

_SLOW_UPDATE_SECONDS = 10.0  # a stop may not wait for the next such update, so each is saved


class RunMonitor:
    """A `Monitor`. It routes the workers' messages, and takes the checkpoints."""

    def __init__(self, context: RunContext, origin: Checkpoint, recorder: Recorder) -> None:
        self._job = job = context.config.job()
        self._context, self._folder, self._method = context, context.folder, context.method
        self._recorder, self._incidents = recorder, context.incidents
        self._origin, self.first_step, self.env_attrs = origin, origin.step, context.env_attrs
        self._snapshots: dict[str, dict[str, Any]] = dict(origin.workers)
        self._unlisted: dict[int, set[str]] = {}
        """The segments that each worker has sent since its last snapshot."""
        self._saved_step, self._has_compiled = origin.step, False
        self._last_report = time.monotonic()
        self._due = self._last_report + job.recovery.checkpoint_every

    @property
    def _segments(self) -> SegmentStore:
        return SegmentStore(self._folder.segments.absolute())

    @property
    def expects_to_stop(self) -> bool:
        return self._recorder.selector.is_on_first_attempt

    def start_of(self, worker: int, again: bool) -> Start:
        seed, saved = self._job.seed, self._snapshots.get(str(worker), {})
        if again:  # not its old episodes, which have been played and may be what killed it
            kept = {kind: saved.get(kind, {}) for kind in ("private", "appended")}
            saved = self._snapshots[str(worker)] = kept
        if again or self.first_step:
            moment = (self._recorder.totals.steps, self._incidents.restarts * again)
            seed = derive_seed(seed, Stream.FRESH_STARTS, *moment)
        return Start(worker, seed, saved, self._segments.read, self._context.seconds)

    def record(self, message: Message) -> None:
        match message:
            case Report():
                before, self._last_report = self._last_report, time.monotonic()
                if self._last_report - before > _SLOW_UPDATE_SECONDS:
                    self._due = self._last_report
                self._recorder.record(message)
            case Snapshot(worker, content):
                self._snapshots[str(worker)] = content
                self._unlisted.pop(worker, None)
            case Segment(worker, name, data):
                self._segments.write(name, data)
                self._unlisted.setdefault(worker, set()).add(name)
            case Failure():
                self.require_finite()  # or the environment would take the blame for its actions
                self._incidents.restart(message)
            case Notice(text):
                self._incidents.notice(text)
            case Compiling() if not self._has_compiled:
                self._has_compiled = True
                self._context.say("Compiling kernels for this machine. Later runs skip this.")

    def poll(self) -> bool:
        return self._recorder.poll()

    def seconds_to_checkpoint(self) -> float:
        has_news = self._recorder.totals.steps > self._saved_step
        return self._due - time.monotonic() if has_news else math.inf

    def checkpoint(self) -> None:
        totals, selector = self._recorder.totals, self._recorder.selector
        # Copied before the check, since workers may be writing.
        common = {name: tensor.clone() for name, tensor in self._method.state().common.items()}
        self.require_finite()
        checkpoint = replace(
            self._origin,
            **totals.totals(),
            seconds=self._context.seconds,
            restarts=self._incidents.restarts,
            log_sizes=self._recorder.logs.sizes(),
            common=common,
            workers=self._snapshots,
            env_attrs=encode_arguments(self.env_attrs),
            next_attempt=selector.next_attempt,
            is_reached=selector.is_reached,
        )
        save_checkpoint(self._folder, checkpoint)
        self._segments.keep_only(segments_in_use(self._folder).union(*self._unlisted.values()))
        self._saved_step = totals.steps
        self._due = time.monotonic() + self._job.recovery.checkpoint_every

    def require_finite(self) -> None:
        require_finite(has_finite_weights(self._method), self._recorder.totals.steps)


def has_finite_weights(method: Method) -> bool:
    """Checks copies: PyTorch finds NaN by reading a number twice, and workers write in between."""
    policy = (tensor.clone() for tensor in method.policy.state_dict().values())
    # Beside the policy, a method may well keep an infinity, as a best score so far.
    others = (
        tensor.clone() for tensor in method.state().common.values() if tensor.is_floating_point()
    )
    has_nan = any(tensor.isnan().any() for tensor in others)
    return not has_nan and all(tensor.isfinite().all() for tensor in policy)
