"""What a training callback can do to its run."""

import copy
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

from covey.errors import InputError, unknown
from covey.inference.agent import Agent
from covey.storage.logs import Row
from covey.storage.model_file import FrozenModel
from covey.utils.arguments import decode_arguments, encode_arguments, withheld_names

if TYPE_CHECKING:
    from covey.trainer.context import RunContext

Callback: TypeAlias = Callable[[Row], object] | Callable[[Row, "Control"], object]


class Control:
    """The second argument of a training callback that takes two."""

    def __init__(self, context: "RunContext", freeze: Callable[[], FrozenModel]) -> None:
        self._context, self._freeze = context, freeze

    @property
    def env_attrs(self) -> dict[str, Any]:
        """All that `set_env_attr` has set, before a `resume` too."""
        return copy.deepcopy(self._context.env_attrs)

    def set_env_attr(self, name: str, value: Any) -> None:
        """Set an attribute of every environment that is training, within a rollout or two.

        Those that are built later get it too, and checkpoints keep it. Evaluations do not get it.

        Args:
            name: An attribute that the environment, or a wrapper of it, has once it is reset.
            value: Data: numbers, text, None, paths, dates, arrays, or collections of those.
        """
        known = self._context.config.task.attributes
        if known is not None and name not in known:
            public = sorted(name for name in known if not name.startswith("_"))
            raise unknown("attribute", name, public, "Give it a first value in the constructor.")
        try:
            saved = decode_arguments(encode_arguments({name: value}))
        except InputError:
            saved = {}
        if not saved or withheld_names(saved):
            raise InputError(
                f"{name} is kept in checkpoints, so it must be data, and not {value!r}.",
                "Use numbers, text, None, paths, dates, arrays, or collections of those.",
            )
        self._context.env_attrs[name] = copy.deepcopy(value)

    def agent(self) -> Agent:
        """The agent as it is now. Training does not change it further."""
        config = self._context.config
        model = self._freeze().thaw(lambda kind, *_: config.spec.policy.plug_ins[kind])
        return Agent(model, config.task.source, config.task.source.args, config.free_env_index + 1)


def with_control(callback: Any) -> Callable[[Row, Control], object]:
    """A second parameter that has a default is the user's own, unless it is named `control`."""
    if not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}.")
    try:
        signature = inspect.signature(callback)
    except ValueError:  # some that are built in do not say
        return lambda row, _: callback(row)
    for count in (2, 1) if list(signature.parameters)[1:2] == ["control"] else (1, 2):
        try:
            signature.bind(*[None] * count)
        except TypeError:
            continue
        return lambda *arguments: callback(*arguments[:count])
    raise InputError(f"callback must take (row) or (row, control), but it takes {signature}.")
