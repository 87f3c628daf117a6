"""A policy's view of one step, as labelled bars."""

from collections.abc import Sequence
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
import torch

from covey.inference.chances import chances_of
from covey.nets.q_policy import ActionValues
from covey.ops import Distribution
from covey.spaces import ActionDecoder
from covey.spaces.actions import Numbers, options_of


class Bar(NamedTuple):
    label: str
    text: str
    """The probability, the action's value, or a continuous action itself."""
    length: float
    """From 0 to 1."""
    is_taken: bool


def bars_of(
    distribution: Distribution, action: Any, space: gym.Space[Any], names: Sequence[str]
) -> list[Bar]:
    """A bar for each discrete option, and one for each continuous number."""
    actions, bars, taken = ActionDecoder(space), list[Bar](), list[int]()
    chances = iter(chances_of(distribution))
    for field, part in zip(actions.fields, actions.parts, strict=True):
        values = np.ravel(reduce(getitem, field.path, action))
        stem = ".".join(map(str, field.path))
        labels = [f"{stem}[{i}]" for i in range(len(values))] if len(values) > 1 else [stem]
        if isinstance(part, Numbers):
            places = (values - np.ravel(part.centre)) / np.maximum(np.ravel(part.radius), 1e-30)
            for label, value, place in zip(labels, values, places.clip(-1, 1), strict=True):
                bars.append(Bar(label or "action", f"{value:.3g}", (place + 1) / 2, True))
            continue
        starts = np.broadcast_to(np.ravel(part.start), values.shape)
        for label, value, start, count in zip(
            labels, values, starts, options_of(field.space), strict=True
        ):
            taken.append(int(value) - start)
            is_named = actions.is_one_choice and len(names) == count
            # A head that a user wrote may tell nothing but the action.
            own = next(chances, torch.arange(count) == taken[-1])[:count].tolist()
            for option, chance in enumerate(own):
                name = names[option] if is_named else f"{label} {start + option}".strip()
                bars.append(Bar(name, f"{chance:.0%}", float(chance), option == taken[-1]))
    if not isinstance(distribution, ActionValues):
        return bars
    return _value_bars(distribution, taken, [bar.label for bar in bars] * actions.is_one_choice)


def _value_bars(values: ActionValues, taken: list[int], labels: list[str]) -> list[Bar]:
    """From the worst legal action's value to the best's."""
    q, rows = values.q.flatten(), values.combinations.actions.reshape(values.q.numel(), -1).tolist()
    legal = torch.ones_like(q, dtype=torch.bool) if values.legal is None else values.legal.flatten()
    lengths = (q - q[legal].min()) / (q[legal].max() - q[legal].min()).clamp(min=1e-30)
    labels = labels or [" ".join(map(str, row)) for row in rows]
    return [
        Bar(label, f"Q {value:.3g}" if is_legal else "illegal", length * is_legal, row == taken)
        for label, row, value, length, is_legal in zip(
            labels, rows, q.tolist(), lengths.clamp(0, 1).tolist(), legal.tolist(), strict=True
        )
    ]
