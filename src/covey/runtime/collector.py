"""Acting in a batch of environments, to make rollouts."""

import numpy as np
import torch
from torch import Tensor

from covey.envs.interfaces import Envs, Episode
from covey.methods.rollout import Rollout
from covey.nets import Actor
from covey.seeding import Stream, derive_seed


class Collector:
    """Episodes, and the actor's state, run on from one rollout to the next."""

    def __init__(self, envs: Envs, seed: int, worker: int) -> None:
        self._envs = envs
        self._rng = np.random.default_rng(derive_seed(seed, Stream.ACTIONS, worker))
        self._state: Tensor | None = None

    def collect(self, actor: Actor, length: int) -> tuple[Rollout, list[tuple[int, Episode]]]:
        """A rollout of `length` rows, and its finished episodes with the step of each one's end."""
        envs = self._envs
        # New arrays each time, since a method may keep a rollout.
        observations = {
            name: np.empty((length + 1, *rows.shape), rows.dtype)
            for name, rows in envs.observations.items()
        }
        batch = len(next(iter(envs.observations.values())))
        blank_state = actor.initial_state(batch)
        state = initial_state = blank_state if self._state is None else self._state

        actions, steps = [], []
        for t in range(length):
            for name, rows in envs.observations.items():
                observations[name][t] = rows
            chosen, state = actor.act(envs.observations, state, self._rng)
            step = envs.step(chosen)
            if step.final_observations:
                ended = torch.from_numpy(step.terminated | step.truncated)
                state = torch.where(ended.unsqueeze(1), blank_state, state)
            actions.append(chosen)
            steps.append(step)
        self._state = state
        for name, rows in envs.observations.items():
            observations[name][length] = rows

        finals = [final for step in steps for final in step.final_observations]
        rollout = Rollout(
            observations={name: torch.from_numpy(rows[:-1]) for name, rows in observations.items()},
            actions=torch.from_numpy(np.array(actions)),
            rewards=torch.from_numpy(np.array([step.rewards for step in steps])),
            terminated=torch.from_numpy(np.array([step.terminated for step in steps])),
            truncated=torch.from_numpy(np.array([step.truncated for step in steps])),
            last_observations={
                name: torch.from_numpy(rows[-1]) for name, rows in observations.items()
            },
            final_observations={
                name: torch.from_numpy(np.concatenate([rows[0, :0], *(f[name] for f in finals)]))
                for name, rows in observations.items()
            },
            initial_state=initial_state,
        )
        episodes = [
            ((t + 1) * batch, each) for t, step in enumerate(steps) for each in step.episodes
        ]
        return rollout, episodes
