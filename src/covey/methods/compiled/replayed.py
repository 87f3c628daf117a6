"""Batches from a replay, as the arrays that kernels take."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.data.transitions import Transitions
from covey.kernels.products import Floats
from covey.nets.compiled.inputs import CompiledInputs
from covey.spaces import MASK

_AT_ONCE = 2048  # samples


class Replayed(NamedTuple):
    rows: Floats
    """The network's inputs."""
    next_rows: Floats
    next_mask: NDArray[Any]
    actions: Floats
    rewards: Floats
    discounts: Floats


def read_ahead(
    batches: Iterator[Transitions], inputs: CompiledInputs, may_group: bool = True
) -> Iterator[tuple[Transitions, Replayed]]:
    """Several are read at once, which is quicker, unless each draw depends on the last update."""
    for first in batches:
        size = len(first)
        group = [first, *islice(batches, (_AT_ONCE - 1) // size * may_group)]
        joined = replace(first, slots=np.concatenate([batch.slots for batch in group]))
        now, following = (
            {name: field.numpy()[0] for name, field in observations.items()}
            for observations in (joined.observations, joined.next_observations)
        )
        fields = [inputs(now), inputs(following), following.get(MASK, joined.slots)]
        fields += [field.numpy() for field in (joined.actions, joined.rewards, joined.discounts)]
        for n, batch in enumerate(group):
            yield batch, Replayed(*[field[n * size : (n + 1) * size] for field in fields])
