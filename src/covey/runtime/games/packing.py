"""From seats' transitions, which come at each one's own pace, to a rollout."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from covey.data.rollout import Rollout
from covey.envs.games.table import Transition
from covey.spaces import ActionDecoder, Spaces


def pack(runs: Iterable[Sequence[Transition]], spaces: Spaces, rows: int, columns: int) -> Rollout:
    """Lay each seat's run of transitions after the last, down one column and then the next.

    A run that stops in mid-episode counts as truncated, so that its return is bootstrapped. Any
    room that is left is not valid.
    """
    steps: list[Transition] = []
    for *earlier, last in runs:
        steps += [*earlier, last._replace(truncated=last.truncated or not last.terminated)]
    taken, decoder, blank = len(steps), ActionDecoder(spaces.action), spaces.blank_observations(1)
    nothing = np.zeros(decoder.shape, np.float32 if decoder.numbers else np.int64)
    steps += [Transition(blank, blank, nothing, 0.0, 0.0, False, False)] * (rows * columns - taken)

    def laid_out(flat: Any) -> torch.Tensor:
        table = flat.reshape(columns, rows, *flat.shape[1:]).swapaxes(0, 1)
        return torch.from_numpy(np.ascontiguousarray(table))

    fields: dict[str, Any] = {"valid": laid_out(np.arange(len(steps)) < taken)}
    types = (None, None, nothing.dtype, np.float32, np.float32, bool, bool)
    for name, values, dtype in zip(
        Transition._fields, zip(*steps, strict=True), types, strict=True
    ):
        if dtype is None:
            fields[name] = {
                key: laid_out(np.concatenate([value[key] for value in values])) for key in blank
            }
        else:
            fields[name] = laid_out(np.array(values, dtype))
    return Rollout(**fields)
