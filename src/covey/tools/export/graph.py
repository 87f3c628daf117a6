"""All that `Agent.act` does, in tensors and for a batch."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from covey.errors import InputError
from covey.nets.policy import RewardListener
from covey.spaces import MASK, ActionDecoder, ObservationReader
from covey.storage.model_file import Model
from covey.tools.export.frames import FrameStacker
from covey.tools.export.spaces import complete_mask, decode, mask_in
from covey.tools.export.traces import Tracer

_EXAMPLE_ROWS = 2  # PyTorch would take a batch of one to be fixed


class AgentGraph(nn.Module):
    """Takes a tensor for each of `examples`, and gives one for each of `output_names`.

    `state` is any stacked frames or traces, then the policy's own. An episode starts with zeros.
    """

    def __init__(self, model: Model, with_mask: bool) -> None:
        super().__init__()
        spaces, self.policy = model.raw_spaces, model.policy
        self._fields = ObservationReader(spaces.observation, self.policy.hidden_fields).fields
        self._actions = ActionDecoder(spaces.action)
        if with_mask and not self._actions.choices:
            raise InputError(f"A mask needs discrete actions, not {spaces.action}.", "Drop --mask.")
        self._past: FrameStacker | Tracer | None = None
        if model.atari:
            self._past = FrameStacker(spaces.observation, model.atari)
        elif self.policy.settings.memory_traces:
            self._past = Tracer(spaces.observation)
        self._past_size = self._past.state_size if self._past else 0

        blanks = spaces.blank_observations(_EXAMPLE_ROWS)
        self._unseen = {
            name: torch.from_numpy(blanks[name][:1]) for name in self.policy.hidden_fields
        }
        self.examples = {
            field.name: torch.from_numpy(blanks[field.name].astype(field.space.dtype))
            for field in self._fields
        }
        self._mask_fields = [field for field in self._fields if field.path[:1] == (MASK,)]
        if with_mask or (model.is_masked and not self._mask_fields):
            self.examples["mask"] = torch.from_numpy(blanks[MASK])
        if self.policy.sees_reward:
            self.examples["reward"] = torch.zeros(_EXAMPLE_ROWS)
        if state_size := self._past_size + self.policy.initial_state(1).shape[1]:
            self.examples["state"] = torch.zeros(_EXAMPLE_ROWS, state_size)
        self.output_names = [
            field.name.replace("obs", "action", 1) for field in self._actions.fields
        ]
        self.output_names += ["next_state"] * bool(state_size)

    def forward(self, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
        inputs = dict(zip(self.examples, tensors, strict=True))
        observations = {
            field.name: inputs[field.name].to(getattr(torch, np.dtype(field.dtype).name))
            for field in self._fields
        }
        for name, blank in self._unseen.items():  # for a critic's memory, which no action reads
            observations[name] = blank.expand(tensors[0].shape[0], *blank.shape[1:])
        if "mask" in inputs:
            observations[MASK] = complete_mask(inputs["mask"], self._actions)
        elif self._mask_fields and self._actions.choices:
            legal = mask_in(inputs, self._mask_fields, self._actions)
            observations[MASK] = complete_mask(legal, self._actions)

        state, past = inputs.get("state", torch.zeros(tensors[0].shape[0], 0)), []
        if self._past:
            observations["obs"], kept = self._past(observations, state[:, : self._past_size])
            state, past = state[:, self._past_size :], [kept]
        if "reward" in inputs:
            assert isinstance(self.policy, RewardListener)
            state = self.policy.hear(state, inputs["reward"])

        rows, _, state = self.policy.decide(observations, state, None, self.policy.see)
        actions = decode(rows, self._actions)
        if "state" not in inputs:
            return tuple(actions)
        return *actions, torch.cat([*past, *[state] * bool(state.shape[1])], dim=1)
