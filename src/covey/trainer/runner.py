"""Training, from a checkpoint to its stop. `train` and `resume` both end here."""

import secrets
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from covey.config.preflight import require_room
from covey.config.resolved import Config
from covey.errors import RunFailed
from covey.inference.agent import Agent
from covey.methods.base import Method
from covey.runtime.job import Rollback
from covey.runtime.modes.registry import MODES
from covey.runtime.process.callers_state import DeferredSignals, one_compute_thread
from covey.runtime.process.launch import Launch
from covey.runtime.process.watchdog import watched
from covey.runtime.sync import AsynchronousSync
from covey.spaces.serialization import describe_space
from covey.storage.checkpoints import Checkpoint, latest_checkpoint, save_checkpoint
from covey.storage.files import write_atomically
from covey.storage.folder import FolderGone, RunFolder
from covey.storage.model_file import Model
from covey.storage.origin import write_origin
from covey.trainer.context import RunContext
from covey.trainer.control import Callback, with_control
from covey.trainer.display import Display
from covey.trainer.evaluator import BackgroundEvaluator, InlineEvaluator
from covey.trainer.incidents import Incidents
from covey.trainer.monitor import RunMonitor
from covey.trainer.recorder import Recorder
from covey.trainer.tracking import Tracking
from covey.utils.arguments import decode_arguments
from covey.utils.disk import patiently
from covey.utils.heartbeat import Hung
from covey.utils.terminal import printable, unbreakable_output


@dataclass(frozen=True)
class Run:
    """A finished run."""

    path: Path
    """The run folder."""
    summary: dict[str, Any]
    """What its summary.json holds."""
    agent: Agent
    """The agent as training left it."""

    def __fspath__(self) -> str:
        """So that it serves wherever its folder does."""
        return str(self.path)


def prepare_method(config: Config, callback: Callback | None = None) -> Method:
    """The last of the checks. Once this returns, all input has passed."""
    with_control(callback or print)
    require_room(config)
    job = config.job()
    if not config.is_in_one_process:
        job.require_portable()
    with one_compute_thread():
        return job.build_method(AsynchronousSync())


def run_training(
    config: Config,
    folder: RunFolder,
    method: Method,
    origin: Checkpoint,
    started: float,
    callback: Callback | None,
    quiet: bool,
    notices: list[str],
    launch: Launch | None,
) -> Run:
    """Train from `origin`, in a folder that the caller has locked. `started` is monotonic.

    `launch` starts workers on a cluster, if there is one.
    """
    with (
        one_compute_thread(),
        unbreakable_output(),
        DeferredSignals() as signals,
        Display(config, method, folder, origin.step, quiet) as display,
    ):
        incidents = Incidents(folder, config.recovery.max_failures, origin.restarts, display.warn)
        for notice in notices:
            incidents.notice(notice)
        if config.run.track and not origin.tracking_id:
            origin = replace(origin, tracking_id=secrets.token_hex(8))
        with Tracking(config, folder, origin.tracking_id, incidents) as tracking:
            callbacks = [display.update, tracking.update, *([callback] if callback else [])]
            shared = config, folder, method, incidents, display.say, [*map(with_control, callbacks)]
            env_attrs, began = decode_arguments(origin.env_attrs), started - origin.seconds
            context = RunContext(*shared, env_attrs, signals.has_arrived, began)
            summary, recorder = _Runner(context, launch).run(origin)
        display.conclude(summary, recorder.selector.last, recorder.totals)

    parts, source = config.spec.policy.plug_ins, config.task.source
    model = Model.load(folder.agent(), lambda kind, *_: parts[kind])
    return Run(folder.path, summary, Agent(model, source, source.args))


class _Runner:
    def __init__(self, context: RunContext, launch: Launch | None) -> None:
        self.context, self.launch, self.incidents = context, launch, context.incidents
        self.config, self.folder, self.method = context.config, context.folder, context.method

    def run(self, origin: Checkpoint) -> tuple[dict[str, Any], Recorder]:
        """Attempt after attempt, each from the last checkpoint, until one ends the run."""
        origin = self._begin(origin)
        while True:
            with self._attempt(origin) as (monitor, recorder):
                try:
                    try:
                        return self._train(monitor, recorder, origin), recorder
                    except Rollback as rollback:
                        origin = latest_checkpoint(self.folder, self.incidents.notice)
                        self.incidents.restart(rollback.failure, back_to_step=origin.step)
                except (Exception, Hung) as error:
                    self._salvage(monitor, recorder, "failed")
                    raise self._explain(error) from error
                except BaseException:  # a second signal
                    self._salvage(monitor, recorder, "interrupted")
                    raise

    def _begin(self, origin: Checkpoint) -> Checkpoint:
        """A checkpoint comes first, with these settings, so that all that follows can resume."""
        task, folder = self.config.task, self.folder
        common = origin.common or {n: x.clone() for n, x in self.method.state().common.items()}
        spaces = list(map(describe_space, vars(task.raw_spaces).values()))
        origin = replace(origin, common=common, spaces=spaces, fingerprint=task.fingerprint)
        save_checkpoint(folder, origin)
        write_atomically(folder.config, origin.config.encode())
        write_origin(folder, task.fingerprint, self.config.unscored_envs(self.method))
        patiently(lambda: folder.summary.unlink(missing_ok=True))  # it tells of a stop that is past
        return origin

    @contextmanager
    def _attempt(self, origin: Checkpoint) -> Iterator[tuple[RunMonitor, Recorder]]:
        config, folder = self.config, self.folder
        common = self.method.state().common
        for name, tensor in origin.common.items():
            common[name].copy_(tensor)
        with ExitStack() as stack:
            is_inline = config.is_in_one_process
            evaluator = (InlineEvaluator if is_inline else BackgroundEvaluator)(self.context)
            stack.callback(evaluator.close)
            if config.sync == "local":
                last_words = printable(
                    "covey: The environment hung in native code, so the run was ended. If it was "
                    f"only slow, raise worker_timeout. To continue: {folder.resume_command}"
                )
                stack.enter_context(watched(config.recovery.worker_timeout, last_words))
            recorder = Recorder(self.context, origin, evaluator)
            stack.callback(recorder.logs.close)
            yield RunMonitor(self.context, origin, recorder), recorder

    def _train(self, monitor: RunMonitor, recorder: Recorder, origin: Checkpoint) -> dict[str, Any]:
        recorder.save_agents()
        is_settled = recorder.poll() or self._run_mode(monitor)
        monitor.require_finite()
        recorder.save_agents()
        try:
            recorder.evaluate_last_agent()
            reason = recorder.finish()
        finally:  # after the last row, so that a resumed run keeps it
            has_news = recorder.totals.steps > origin.step or recorder.selector.winner
            if is_settled and has_news:
                monitor.checkpoint()
        return recorder.write_summary(reason)

    def _run_mode(self, monitor: RunMonitor) -> bool:
        mode, arguments = MODES[self.config.sync], (self.config.job(), self.method, monitor)
        if self.launch and mode.run_on_cluster:
            return mode.run_on_cluster(*arguments, self.launch)
        return mode.run(*arguments)

    def _salvage(self, monitor: RunMonitor, recorder: Recorder, reason: str) -> None:
        """Save what can be saved. A fault here must not hide the one that ended the run."""
        with suppress(Exception):
            recorder.save_agents()
        with suppress(Exception):
            recorder.finish()
        if not self.config.is_exact and recorder.totals.steps > monitor.first_step:
            with suppress(Exception):
                monitor.checkpoint()
        with suppress(Exception):
            recorder.write_summary(reason)

    def _explain(self, error: BaseException) -> RunFailed:
        text = str(error)
        if not isinstance(error, RunFailed):
            text = f"Training failed:\n{traceback.format_exc().rstrip()}"
            self.incidents.log(text)
        with suppress(FolderGone):
            text += f"\nOnce that is put right, continue with: {self.folder.resume_command}"
        return RunFailed(text)
