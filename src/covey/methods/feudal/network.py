"""FeUdal networks (Vezhnevets et al. 2017): a manager sets goals, and a worker acts on them.

The manager's LSTM is dilated: each step goes on from the state of `dilation` steps before. So that
many successive steps depend on none of each other, and are computed at once.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from covey.nets.cores import Core, LstmCore
from covey.nets.heads import ValueHead, build_action_head
from covey.nets.layers import lstm_cell, orthogonal
from covey.nets.policy import Encode, Fields, Policy, Prediction
from covey.nets.settings import NetworkSettings
from covey.nets.spec import PolicySpec
from covey.spaces import MASK, ActionDecoder
from covey.utils.settings import setting


@dataclass(frozen=True)
class HierarchySettings:
    """FeUdal's networks"""

    goal_size: int = setting(32, "Numbers in the manager's states and goals (d).", low=1, high=4096)
    embedding_size: int = setting(
        16, "Numbers in a goal as the worker sees it (k).", low=1, high=256
    )
    horizon: int = setting(10, "The steps that a goal looks ahead (c).", low=1, high=1000)
    dilation: int = setting(
        10, "States that the manager's LSTM takes in turn (r).", low=1, high=1000
    )
    extra_head: bool = setting(
        False, "Put a linear layer between U φ(Σ goals) and the policy. The paper has none."
    )


class History(NamedTuple):
    """[..., steps, d], oldest first, with zeros from before the episode."""

    hidden: Tensor
    cell: Tensor
    places: Tensor
    """s: where the manager takes itself to be."""
    goals: Tensor


class FeudalOutput(NamedTuple):
    """[T, B, ...]"""

    preferences: Tensor
    """U φ(Σ goals), for the action head."""
    worker_features: Tensor
    manager_features: Tensor
    places: Tensor
    goals: Tensor
    """The manager's own, with their gradient."""
    states: Tensor


class FeudalCore(Core):
    def __init__(
        self, features_dim: int, outputs: int, settings: HierarchySettings, network: NetworkSettings
    ) -> None:
        super().__init__()
        size, self.settings = settings.goal_size, settings
        self.place = orthogonal(nn.Linear(features_dim, size))
        self.manager, self.worker = lstm_cell(size, size), LstmCore(features_dim, network)
        self.embed_goals = orthogonal(nn.Linear(size, settings.embedding_size, bias=False), 1.0)
        self.embed_actions = orthogonal(
            nn.Linear(self.worker.features_dim, outputs * settings.embedding_size), 1.0
        )
        self._kept = max(settings.horizon, settings.dilation)
        self.features_dim = outputs
        self.state_size = self.worker.state_size + len(History._fields) * self._kept * size

    def history(self, state: Tensor) -> History:
        kept = state[..., self.worker.state_size :].unflatten(-1, (4, self._kept, -1))
        return History(*kept.unbind(-3))

    def forward(
        self, features: Tensor, state: Tensor, reset: Tensor | None, imposed: Tensor | None = None
    ) -> FeudalOutput:
        """The worker follows the `imposed` goals that are not zero, and else the manager's."""
        past = History(*(series.transpose(0, 1) for series in self.history(state)))
        lately = _Windows(reset, features.shape[:2], self._kept)
        horizon = self.settings.horizon

        places = self.place(features).relu()
        hidden, cell = self._run_manager(places, past, lately)
        pooled = lately(hidden, horizon).sum(2)
        goals = nn.functional.normalize(pooled, dim=-1)
        followed = goals.detach()
        if imposed is not None:
            followed = imposed.where(imposed.any(-1, keepdim=True), followed)
        followed = torch.cat([past.goals, followed])

        memory, worker_states = self.worker(features, state[:, : self.worker.state_size], reset)
        task = lately(followed, horizon + 1).sum(2)
        embedded = self.embed_actions(memory).unflatten(-1, (self.features_dim, -1))
        preferences = (embedded * self.embed_goals(task).unsqueeze(2)).sum(-1)

        kept = (hidden, cell, torch.cat([past.places, places]), followed)
        histories = [lately(series.detach(), self._kept).flatten(2) for series in kept]
        return FeudalOutput(
            preferences / (horizon + 1),
            torch.cat([memory, task / (horizon + 1)], dim=2),
            torch.cat([places, pooled / horizon], dim=2),
            places,
            goals,
            torch.cat([worker_states, *histories], dim=2),
        )

    def _run_manager(
        self, places: Tensor, past: History, lately: "_Windows"
    ) -> tuple[Tensor, Tensor]:
        """Its hidden and cell states: those of the past, and then one for each row."""
        dilation, (_, batch, size) = self.settings.dilation, places.shape
        hiddens, cells, goes_on = [past.hidden], [past.cell], lately.reaches(dilation).unsqueeze(2)
        for rows, is_kept in zip(places.split(dilation), goes_on.split(dilation), strict=True):
            hidden, cell = (
                (states[-1][-dilation:][: len(rows)] * is_kept).flatten(0, 1)
                for states in (hiddens, cells)
            )
            hidden, cell = self.manager(rows.flatten(0, 1), (hidden, cell))
            hiddens.append(hidden.view(-1, batch, size))
            cells.append(cell.view(-1, batch, size))
        return torch.cat(hiddens), torch.cat(cells)


class _Windows:
    """Looks back from each of T rows, within its episode, over `kept` earlier rows and those T."""

    def __init__(self, reset: Tensor | None, shape: torch.Size, kept: int) -> None:
        self._kept, self._episodes = kept, None
        self._everywhere = torch.ones(shape, dtype=torch.bool)
        if reset is not None:
            self._episodes = nn.functional.pad(reset[:-1].cumsum(0), (0, 0, kept + 1, 0))

    def __call__(self, rows: Tensor, length: int) -> Tensor:
        """[T, B, length, d], from [kept + T, B, d]. Each window ends with its own row."""
        first = self._kept + 1 - length
        windows = rows[first:].unfold(0, length, 1).transpose(2, 3)
        if self._episodes is None:
            return windows
        episodes = self._episodes[first:].unfold(0, length, 1)
        return windows * (episodes == episodes[..., -1:]).unsqueeze(3)

    def reaches(self, steps: int) -> Tensor:
        """[T, B]: no episode has begun in that many steps."""
        if self._episodes is None:
            return self._everywhere
        return self._episodes[self._kept :] == self._episodes[self._kept - steps : -steps]


class FeudalPolicy(Policy):
    """`critic` is the worker's. A user is told the manager's value, which has no intrinsic part."""

    kind, Options = "feudal", HierarchySettings
    has_critic = False
    core: FeudalCore

    def __init__(self, spec: PolicySpec) -> None:
        actions, options, network = ActionDecoder(spec.spaces.action), spec.options, spec.network
        outputs = sum(actions.choices) + actions.numbers
        super().__init__(
            spec,
            None if options.extra_head else lambda _: build_action_head(None, actions, network),
            lambda size, _: FeudalCore(size, outputs, options, network),
        )
        self.critic = ValueHead(self.core.worker.features_dim + options.goal_size, network)
        self.manager_critic = ValueHead(2 * options.goal_size, network)
        self.random_goal_chance = 0.0
        """Training raises it."""

    def hierarchy(
        self,
        observations: Fields,
        state: Tensor | None = None,
        reset: Tensor | None = None,
        imposed: Tensor | None = None,
    ) -> FeudalOutput:
        seen = self._in_rows(self.encode(observations), observations)
        state = self.initial_state(seen.shape[1]) if state is None else state
        return self.core.forward(seen, state, reset, imposed)

    def forward(
        self, observations: Fields, state: Tensor | None = None, reset: Tensor | None = None
    ) -> Prediction:
        output = self.hierarchy(observations, state, reset)
        policy = self.actor(output.preferences, observations.get(MASK))
        return Prediction(policy, self.manager_critic(output.manager_features), output.states)

    def value(self, observations: Fields, state: Tensor) -> Tensor:
        return self.manager_critic.scale.limit(self.forward(observations, state).values)

    def decide(
        self, observations: Fields, state: Tensor, rng: np.random.Generator | None, encode: Encode
    ) -> tuple[Tensor, Tensor, Tensor]:
        imposed = None
        if rng is not None and self.random_goal_chance:
            noise = rng.standard_normal((1, len(state), self.core.settings.goal_size), np.float32)
            noise *= rng.random((len(state), 1)) < self.random_goal_chance
            imposed = nn.functional.normalize(torch.from_numpy(noise), dim=-1)
        output = self.core.forward(encode(observations)[None], state, None, imposed)
        policy = self.actor(output.preferences[0], observations.get(MASK))
        return *self._choose(policy, rng), output.states[0]
