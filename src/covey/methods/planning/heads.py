"""Heads that choose a plan: the actions of several steps, in one decision.

A plan is a row of floats. It holds actions, each as `ActionDecoder` lays one out, and last of all
the number of steps less one.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from covey.nets.heads import POLICY_GAIN, CategoricalHead, build_action_head
from covey.nets.layers import lstm_cell, orthogonal
from covey.nets.settings import NetworkSettings
from covey.ops import Categorical, Distribution, merges
from covey.ops.distributions import Joint, MultiCategorical
from covey.spaces import ActionDecoder

_FIRST_STOP_LOGIT = 2.0  # plans start short, since a blind action is seldom as good as a seen one


class RepeatHead(nn.Module):
    """An action and, independently, how many steps it lasts (Sharma et al. 2017)."""

    allowed: Tensor
    """The most repeats that may be drawn so far. It starts at 1, and the method raises it."""
    merges: ClassVar = {"allowed": merges.largest}

    def __init__(
        self, features_dim: int, actions: ActionDecoder, longest: int, settings: NetworkSettings
    ) -> None:
        super().__init__()
        self.actions, self.slots, self.longest = actions, 1, longest
        self.action = build_action_head(features_dim, actions, settings)
        self.repeats = CategoricalHead(features_dim, longest)
        self.register_buffer("allowed", torch.ones((), dtype=torch.int64))

    def forward(self, features: Tensor, mask: Tensor | None) -> Joint:
        repeats = self.repeats(features, torch.arange(self.longest) < self.allowed)
        parts = [_as_row(part) for part in (self.action(features, mask), repeats)]
        return Joint(parts, (self.actions.width, 1))


class SequenceHead(nn.Module):
    """An LSTM decoder that emits actions, each fed back to it, until it emits STOP."""

    def __init__(
        self, features_dim: int, actions: ActionDecoder, longest: int, settings: NetworkSettings
    ) -> None:
        super().__init__()
        self.actions, self.slots, self.longest = actions, longest, longest
        self.token_size = sum(actions.choices) + actions.numbers
        self.cell = lstm_cell(features_dim + self.token_size, settings.lstm_size)
        size = features_dim + settings.lstm_size
        self.action = build_action_head(size, actions, settings)
        self.stop = orthogonal(nn.Linear(size, 1), POLICY_GAIN)
        nn.init.constant_(self.stop.bias, _FIRST_STOP_LOGIT)

    def forward(self, features: Tensor, mask: Tensor | None) -> "ActionSequence":
        return ActionSequence(self, features, mask)


class _Decoding:
    """One pass of the decoder over a batch of [N] features. Drawing and scoring share it."""

    def __init__(self, sequence: "ActionSequence") -> None:
        self._head = sequence.head
        self._features = sequence.features.flatten(0, -2)
        self._mask = None if sequence.mask is None else sequence.mask.flatten(0, -2)
        self._token = torch.zeros(self._features.shape[0], self._head.token_size)  # the start
        self._memory: tuple[Tensor, Tensor] | None = None

    def next(self) -> tuple[Categorical, Distribution]:
        """Whether to stop here (1) or go on (0), and the action if it goes on."""
        head, is_first = self._head, self._memory is None
        hidden, _ = self._memory = head.cell(
            torch.cat([self._features, self._token], dim=1), self._memory
        )
        outputs = torch.cat([self._features, hidden], dim=1)
        # The mask speaks of this step alone. A later action is checked when its turn comes.
        action = head.action(outputs, self._mask if is_first else None)
        stop = head.stop(outputs)
        # At a logit of zero, STOP is as likely as the average action. Were it set against their own
        # logits, a policy that grew sure of its first action would, by that alone, stop less often.
        options = action.logits.shape[-1] if isinstance(action, Categorical) else 1
        go_on = torch.full_like(stop, math.log(options))
        ending = Categorical(torch.cat([go_on, stop], dim=1))
        return ending.masked(torch.tensor([True, not is_first])), _as_row(action)

    def feed(self, actions: Tensor) -> None:
        choices = self._head.actions.choices
        hot = [
            nn.functional.one_hot(actions[:, column].long(), options)
            for column, options in enumerate(choices)
        ]
        self._token = torch.cat([*hot, actions[:, len(choices) :]], dim=1).float()


@dataclass
class ActionSequence:
    """The decoder's distribution over plans. `entropy` follows the plans last scored."""

    head: SequenceHead
    features: Tensor
    mask: Tensor | None

    def sample(self, rng: np.random.Generator) -> Tensor:
        return self._decode(rng)

    def mode(self) -> Tensor:
        return self._decode(None)

    def first_action(self) -> Distribution:
        return _Decoding(self).next()[1]

    def log_prob(self, actions: Tensor) -> Tensor:
        """The sum over the tokens that were drawn, STOP included, by teacher forcing."""
        plans = actions.flatten(0, -2)
        steps, lengths = plans[:, :-1].unflatten(1, (self.head.slots, -1)), plans[:, -1] + 1
        decoding = _Decoding(self)
        log_probs = entropies = torch.zeros(len(plans))
        for position in range(min(int(lengths.max()) + 1, self.head.longest)):
            ending, action = decoding.next()
            drawn, acted = position <= lengths, position < lengths
            log_probs = log_probs + drawn * ending.log_prob(~acted)
            log_probs = log_probs + acted * action.log_prob(steps[:, position])
            going_on = ending.logits.softmax(1)[:, 0]
            entropies = entropies + drawn * (ending.entropy() + going_on * action.entropy())
            decoding.feed(steps[:, position])
        self._entropies = entropies.view(actions.shape[:-1])
        return log_probs.view(actions.shape[:-1])

    def entropy(self) -> Tensor:
        """The sum of the tokens' entropies, along the plans last given to `log_prob`."""
        return self._entropies

    def _decode(self, rng: np.random.Generator | None) -> Tensor:
        head, decoding, count = self.head, _Decoding(self), self.features[..., 0].numel()
        steps = [torch.zeros(count, head.actions.width)] * head.slots
        lengths, going = torch.zeros(count, 1), torch.ones(count, 1, dtype=torch.bool)
        for position in range(head.longest):
            ending, action = decoding.next()
            stops = ending.mode() if rng is None else ending.sample(rng)
            going = going & (stops.unsqueeze(1) == 0)
            if not (torch.compiler.is_exporting() or going.any()):
                break
            steps[position] = going * (action.mode() if rng is None else action.sample(rng)).float()
            lengths = lengths + going
            decoding.feed(steps[position])
        return torch.cat([*steps, lengths - 1], dim=1).view(*self.features.shape[:-1], -1)


def _as_row(distribution: Distribution) -> Distribution:
    """A lone choice is drawn as a bare index, but a plan needs it as a row of one."""
    if isinstance(distribution, Categorical):
        return MultiCategorical(Categorical(distribution.logits.unsqueeze(-2)))
    return distribution
