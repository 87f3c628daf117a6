"""Acting in a batch of environments, to make rollouts."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from covey.data.metrics import Metrics
from covey.data.rollout import Rollout
from covey.envs.interfaces import Envs, Episode
from covey.exploration.noise import ColoredNoise
from covey.nets import Actor


class Experience(NamedTuple):
    rollout: Rollout
    episodes: list[tuple[int, Episode]]
    """Each with the number of this rollout's steps that had been taken when it ended."""


class Collector:
    """Episodes, and the actor's state, run on from one rollout to the next."""

    def __init__(
        self, envs: Envs, actor_at: Callable[[int], Actor], length: int, noise: ColoredNoise
    ) -> None:
        self._envs, self._actor_at, self._length = envs, actor_at, length
        self._noise = noise
        self._state: Tensor | None = None
        self.idle_rows = 0

    def close(self) -> None:
        self._envs.close()

    def metrics(self) -> Metrics:
        return {}

    def snapshot(self) -> dict[str, Any]:
        return {
            **self._noise.snapshot(),
            "state": None if self._state is None else self._state.clone(),
            "envs": self._envs.snapshot(),
        }

    def restore(self, saved: Mapping[str, Any], seconds: float | None) -> list[str]:
        """Returns a reason for each environment that had to start a new episode."""
        self._noise.restore(saved)
        fresh = self._envs.restore(saved["envs"], seconds)
        if saved["state"] is not None:
            self._state = saved["state"].clone()
            self._state[list(fresh)] = 0
        return list(fresh.values())

    def __call__(self, run_step: int, length: int | None = None) -> Experience:
        envs, actor, length = self._envs, self._actor_at(run_step), length or self._length
        # New arrays each time, since a method may keep a rollout.
        observations = {
            name: np.empty((length + 1, *rows.shape), rows.dtype)
            for name, rows in envs.observations.items()
        }
        batch = len(next(iter(envs.observations.values())))
        state = actor.initial_state(batch) if self._state is None else self._state
        initial_state, has_state = state.clone(), state.numel() > 0
        hear = getattr(actor, "hear", None)  # a `RewardListener`

        choices, steps = [], []
        for t in range(length):
            for name, rows in envs.observations.items():
                observations[name][t] = rows
            self._noise.next_step()
            choice = actor.act(envs.observations, state, self._noise)
            step = envs.step(choice.actions)
            if hear:
                choice = choice._replace(state=hear(choice.state, torch.from_numpy(step.rewards)))
            state = choice.state
            if has_state and step.reset.any():
                state = state * torch.from_numpy(~step.reset).unsqueeze(1)
            choices.append(choice)
            steps.append(step)
        self._state = state
        for name, rows in envs.observations.items():
            observations[name][length] = rows

        def stacked(records: list[Any], field: str) -> Tensor:
            rows = list(map(attrgetter(field), records))
            return torch.from_numpy(np.concatenate(rows).reshape(length, *rows[0].shape))

        finals = [step.final_observations for step in steps]
        lost = stacked(steps, "lost").numpy()
        rollout = Rollout(
            observations={name: torch.from_numpy(rows[:-1]) for name, rows in observations.items()},
            actions=stacked(choices, "actions"),
            log_probs=stacked(choices, "log_probs"),
            rewards=stacked(steps, "rewards"),
            terminated=stacked(steps, "terminated"),
            truncated=stacked(steps, "truncated"),
            valid=stacked(steps, "valid"),
            reset=stacked(steps, "reset"),
            last_observations={
                name: torch.from_numpy(rows[-1]) for name, rows in observations.items()
            },
            final_observations={
                name: torch.from_numpy(np.concatenate([final[name] for final in finals]))
                for name in observations
            },
            initial_state=initial_state,
            states=torch.stack([choice.state for choice in choices])
            if has_state
            else state.new_empty(length, *state.shape),
        )
        if lost.any():  # nothing is known to have come of those actions, so they lead nowhere new
            for name, final in rollout.final_observations.items():
                final.numpy()[lost[rollout.ended.numpy()]] = observations[name][:-1][lost]
        self.idle_rows = rollout.size - rollout.steps
        taken = rollout.valid.numpy().sum(1).cumsum().tolist()
        episodes = [
            (taken[t], episode)
            for t, step in enumerate(steps)
            if len(step.episodes.env)
            for episode in step.episodes.one_by_one()
        ]
        return Experience(rollout, episodes)
