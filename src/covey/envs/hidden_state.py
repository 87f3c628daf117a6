"""Whether a task needs memory: does the past predict what the present observation cannot?"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.spaces.traces import begin, follow

MOST_FEATURES = 32
_MOST_PRODUCTS = 160
_FEWEST_ROWS, _FEWEST_EPISODES, _MOST_ROWS = 20, 6, 1024
_UNEXPLAINED = 0.2  # of a target's variance: with any less left, there is nothing for memory to do
_REMEMBERED = 0.5  # of that error, at most, is left once the past is known
_MOST = 0.7  # of the features. Where velocities are shown, theirs gain nothing from the past
_RIDGE = 1e-2

Table = NDArray[Any]


class Walk(NamedTuple):
    """Successive steps, a row each."""

    features: Table
    actions: Table
    """With choices one-hot."""
    rewards: Table
    ends: NDArray[np.bool_]


def sign_of_hidden_state(walk: Walk) -> str:
    """In words, or nothing."""
    if (~walk.ends).sum() <= _FEWEST_ROWS:  # there is next to no past
        return ""
    if _has_vanishing_cue(walk):
        return "something is shown early in an episode and then hidden"
    features, actions, rewards, ends = (column[:_MOST_ROWS] for column in walk)
    past, goes_on = _past(features, ends), np.flatnonzero(~ends[:-1])
    changes = features[goes_on + 1] - features[goes_on]
    moves = changes[:, (changes != 0).sum(0) > len(changes) / 2]
    present = np.concatenate([features, actions], axis=1)
    gains = _gains_from_past(moves, _with_products(present, present)[goes_on], past[goes_on])
    if len(gains) and gains.mean() >= _MOST:
        return "past observations predict the next one far better than the last alone"

    if len(set(walk.rewards[~walk.ends].tolist())) < 2:  # only an episode's end can tell
        if walk.ends.sum() < _FEWEST_ROWS:
            return ""
        features, actions, rewards = (column[walk.ends] for column in walk[:3])
        past = _past(walk.features, walk.ends)[walk.ends]
        present = np.concatenate([features, actions], axis=1)
    past = _with_products(past, actions)
    if _gains_from_past(rewards[:, None], _with_products(present, present), past).any():
        return "past observations predict rewards far better than the last alone"
    return ""


def _has_vanishing_cue(walk: Walk) -> bool:
    """A feature that differs between episodes as they begin, and never once they are under way."""
    episodes = np.split(walk.features, np.flatnonzero(walk.ends) + 1)[:-1]
    episodes = [episode for episode in episodes if len(episode) > 2]
    if len(episodes) < _FEWEST_EPISODES:
        return False
    early = min(map(len, episodes)) // 2
    differs = np.ptp(np.stack([episode[:early] for episode in episodes]), axis=0).any(0)
    later = np.concatenate([episode[len(episode) // 2 :] for episode in episodes])
    return bool((differs & (np.ptp(later, axis=0) == 0)).any())


def _past(features: Table, ends: NDArray[np.bool_]) -> Table:
    """Each row's memory traces, less the features themselves."""
    rows: list[Table] = []
    for row, starts in zip(features[:, None], [True, *ends[:-1].tolist()], strict=True):
        rows.append(begin(row) if starts else follow(rows[-1], row))
    return np.concatenate(rows)[:, features.shape[1] :]


def _with_products(table: Table, factors: Table) -> Table:
    if table.shape[1] * factors.shape[1] > _MOST_PRODUCTS:
        return table
    products = _standardized(table)[:, :, None] * _standardized(factors)[:, None]
    return np.concatenate([table, products.reshape(len(table), -1)], axis=1)


def _gains_from_past(targets: Table, present: Table, past: Table) -> NDArray[np.bool_]:
    """For each column of `targets`, whether it is predicted far better with the `past`."""
    if len(targets) < _FEWEST_ROWS:
        return np.zeros(0, bool)
    targets = _standardized(targets)
    without = _held_out_error(present, targets)
    if not (without > _UNEXPLAINED).any():
        return np.zeros(len(without), bool)
    with_past = _held_out_error(np.concatenate([present, past], axis=1), targets)
    return (without > _UNEXPLAINED) & (with_past < _REMEMBERED * np.minimum(without, 1))


def _held_out_error(inputs: Table, targets: Table) -> Table:
    """The mean squared error of ridge regression on each row, had that row been left out."""
    inputs = np.concatenate([_standardized(inputs), np.ones((len(inputs), 1))], axis=1)
    gram = inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1])
    weights = inputs @ np.linalg.inv(gram)
    errors = targets - weights @ (inputs.T @ targets)
    leverages = np.vecdot(weights, inputs)[:, None]
    mean: Table = np.square(errors / (1 - leverages)).mean(0)
    return mean


def _standardized(table: Table) -> Table:
    centred = table.astype(np.float64) - table.mean(0, dtype=np.float64)
    deviations = np.sqrt(np.square(centred).mean(0))
    standardized: Table = centred / np.where(deviations > 0, deviations, 1)
    return standardized
