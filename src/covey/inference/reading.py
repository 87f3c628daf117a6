"""From the observations and masks that a user hands an agent, to batches."""

from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium.spaces import Dict, Tuple

from covey.envs.vector.reader import row_of
from covey.errors import InputError
from covey.spaces import MASK, MaskFinder, MaskReader, ObservationReader, Observations
from covey.storage.model_file import Model

UNSAID: Any = ...
"""A mask that was not given, as opposed to None."""
_FIND_MASK = MaskFinder()


class RawReader:
    """Fields that only the critic sees need not be there, and are left blank."""

    def __init__(self, model: Model) -> None:
        self._spaces, self._is_masked = model.raw_spaces, model.is_masked
        self._hidden, space = model.policy.hidden_fields, model.raw_spaces.observation
        self._whole, self._reader = ObservationReader(space), ObservationReader(space, self._hidden)
        self._read_mask = MaskReader(model.raw_spaces.action)

    def one(self, observation: Any, mask: Any, for_critic: bool = False) -> Observations:
        if (mask := self._mask_of(observation, mask)) is None:
            legal = {}
        else:
            legal = {MASK: self._read_mask(mask)[None]}
        if for_critic:
            return self._whole.read_one(observation) | legal
        return self._reader.read_one(observation) | legal | self._blanks(1)

    def many(self, observations: Any, masks: Any) -> Observations:
        if isinstance(observations, list) and not observations:
            raise InputError("There are no observations to act on.")
        if isinstance(observations, list):
            batch = self._reader.allocate(rows := len(observations))
            for row, observation in enumerate(observations):
                self._reader.write(observation, batch, row)
            if (masks is UNSAID or masks is None) and self._read_mask.size:
                found = [self._mask_of(observation, masks) for observation in observations]
                masks = None if found[0] is None else found
        else:
            batch = self._reader.read_batch(observations, rows := self._rows_in(observations))
        if (masks := self._mask_of(observations, masks)) is not None:
            try:
                batch[MASK] = np.array([self._read_mask(row_of(masks, n)) for n in range(rows)])
            except (IndexError, TypeError):
                raise InputError(f"mask needs a row for each of {rows} observations.") from None
        return batch | self._blanks(rows)

    def _rows_in(self, observations: Any) -> int:
        try:
            return len(reduce(getitem, self._reader.fields[0].path, observations))
        except (LookupError, TypeError):
            is_nested = isinstance(self._spaces.observation, Dict | Tuple)
            what = "each field with a row" if is_nested else "an array with a row"
            raise InputError(
                f"These are no batch of observations of {self._spaces.observation}.",
                f"Give {what} for each environment, or a list of single observations.",
            ) from None

    def _mask_of(self, observation: Any, mask: Any) -> Any:
        if (is_unsaid := mask is UNSAID) or mask is None:
            mask = _FIND_MASK(observation, {}) if self._read_mask.size else None
        if is_unsaid and mask is None and self._is_masked:
            raise InputError(
                "This agent was trained with an action mask, and without one it would take illegal "
                'actions. Pass mask=info["action_mask"] or mask=env.action_masks().'
            )
        return mask

    def _blanks(self, rows: int) -> Observations:
        blanks = self._spaces.blank_observations(rows) if self._hidden else {}
        return {name: blanks[name] for name in self._hidden}
