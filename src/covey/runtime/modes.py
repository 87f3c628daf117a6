"""The sync modes that users can name."""

from collections.abc import Callable

from covey.methods.interfaces import Method
from covey.runtime.hogwild import run_hogwild
from covey.runtime.job import Job, Monitor
from covey.runtime.local import run_local

MODES: dict[str, Callable[[Job, Method, Monitor], None]] = {
    "local": run_local,
    "hogwild": run_hogwild,
}
