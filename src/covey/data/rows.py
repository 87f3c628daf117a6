"""What one row of a replay holds."""

import numpy as np

from covey.data.ring import Columns
from covey.spaces import ActionDecoder, Observations, Spaces

_INDEX_BYTES = 25  # of links, a return and the sum tree


def newest_frames(observations: Observations, frame_stack: int) -> Observations:
    """Leaves out the frames of an Atari stack that earlier observations have shown."""
    if frame_stack == 1:
        return observations
    stacks = observations["obs"]
    return observations | {"obs": stacks[..., -(stacks.shape[-1] // frame_stack) :]}


def blank_row(spaces: Spaces, frame_stack: int) -> Columns:
    """An observation, and the step that led to it from the row in slot `previous`."""
    return newest_frames(spaces.blank_observations(1), frame_stack) | {
        "action": np.zeros((1, *ActionDecoder(spaces.action).shape), np.float32),
        "reward": np.zeros(1, np.float32),
        "terminated": np.zeros(1, bool),
        "previous": np.zeros(1, np.int32),
    }


def bytes_per_row(spaces: Spaces, frame_stack: int) -> int:
    return _INDEX_BYTES + sum(column.nbytes for column in blank_row(spaces, frame_stack).values())
