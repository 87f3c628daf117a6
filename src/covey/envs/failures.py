"""What a batch does when an environment fails."""

import time
import traceback
from collections.abc import Callable

from covey.envs.instance import Disturbed
from covey.envs.interfaces import OnFailure
from covey.utils.heartbeat import Hung

FAILURES = (Exception, Hung)

_REBUILD_PAUSES = (0.2, 1.0)  # a simulator may take a moment to give up its port


def report(on_failure: OnFailure | None, index: int, error: BaseException) -> None:
    if on_failure is None:
        raise error
    if not isinstance(error, Disturbed):
        on_failure(index, "".join(traceback.format_exception(error)))


def rebuild(attempt: Callable[[], None], on_failure: OnFailure | None, index: int) -> None:
    """If this keeps failing, so does the batch."""
    for pause in _REBUILD_PAUSES:
        try:
            return attempt()
        except FAILURES as error:
            report(on_failure, index, error)
            time.sleep(pause)
    return attempt()
