"""A worker's replay, and the pace at which a method learns from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.data.state import Component, State
from covey.data.transitions import Slots, Transitions
from covey.errors import InputError, SettingError
from covey.methods.base import Method
from covey.methods.common.hindsight import relabel
from covey.nets.moments import gathered
from covey.ops.host import write
from covey.spaces.goals import ACHIEVED, DESIRED, GoalReward
from covey.utils.settings import key_setting, setting

WARMING_UP = "replay_warmup"
"""A metric, given only until learning begins: the share of the warm-up that is done."""


@dataclass(frozen=True)
class ReplaySettings:
    """Replay"""

    replay_size: int = key_setting(
        100_000, "Observations kept for replay, shared out among the workers.", low=1
    )
    replay_warmup: int = setting(
        1000, "Observations gathered, over all workers, before any is replayed.", low=0
    )
    batch_size: int = setting(128, "Replayed steps in one gradient.", low=1, high=65536)
    replay_ratio: float = key_setting(
        8.0,
        "Steps replayed for each one taken. Batches of 32 every 4 steps make 8.",
        above=0,
        high=4096,
    )


class ExperienceReplay(Component):
    """A method keeps it as `self.replay`. `n_step` is the most steps in a transition."""

    def __init__(
        self,
        method: Method,
        n_step: int = 1,
        needs_returns: bool = False,
        replays_sequences: bool = False,
    ) -> None:
        from covey.data.replay import Replay  # Numba is slow to load

        spec, settings = method.spec, method.settings
        if spec.policy.network.recurrent and not replays_sequences:
            raise InputError(
                "Replay draws single steps, which cannot train an LSTM.",
                "Leave recurrent out, or use --method nstep-q or ppo with it.",
            )
        # A step may take two rows, and the newest must not overwrite what they still need.
        reach = settings.rollout_steps + n_step + spec.frame_stack
        if settings.replay_size < (least := 4 * reach * spec.envs * spec.workers):
            raise SettingError(
                "replay_size",
                f"replay_size must be at least {least:,} for these workers, environments and "
                f"rollouts, but it is {settings.replay_size:,}.",
                "Raise it, or use fewer of those.",
            )
        self._settings: Any = settings
        self._spec, self._sync, self._n_step = spec, method.sync, n_step
        self._owed, self._warming_up = torch.zeros((), dtype=torch.float64), Metrics()
        self._method, capacity = method, settings.replay_size // spec.workers
        self._takes_demonstrations = not (needs_returns or replays_sequences)
        self.buffer = Replay(
            spec.policy.spaces, spec.frame_stack, spec.envs, capacity, needs_returns
        )

    def add(self, rollout: Rollout) -> Slots:
        """Returns the [T, B] slots of the observations that the steps led to."""
        buffer, demonstrations = self.buffer, self._spec.demonstrations
        if demonstrations and self._takes_demonstrations and not buffer.ring.count:
            rows, is_linked = demonstrations.last_rows(buffer.ring.capacity // 2)
            if self._settings.clip_rewards:
                rows["reward"] = rows["reward"].clip(-1, 1)
            buffer.add_episodes(rows, is_linked)
        arrivals = buffer.add(rollout)
        if copies := getattr(self._settings, "hindsight", None):
            self._add_hindsight(rollout, arrivals[rollout.ended.numpy()], copies)
        return arrivals

    def sample(self, new_steps: int, step: int) -> Iterator[Transitions]:
        """The batches that so many new steps have earned, which is none during the warm-up."""
        settings, spec = self._settings, self._spec
        warmup = spec.budget.fit(settings, "replay_warmup") // spec.workers
        done = self.buffer.ring.count / max(1, warmup)
        # Workers that update in step must all begin together, and draw as many batches.
        ours = np.array(new_steps if done >= 1 and self.buffer.can_draw else -1)
        counts = list(map(int, gathered(ours, self._sync.gather)))
        is_ready = min(counts) >= 0
        self._warming_up = {} if is_ready else {WARMING_UP: min(done, 1.0)}
        if not is_ready:
            return
        earned = self._owed.item() + settings.replay_ratio * sum(counts) / len(counts)
        batches, owed = divmod(earned, settings.batch_size)
        write(self._owed, owed)
        rng = np.random.default_rng((step, self._sync.worker))  # so there is no generator to keep
        for _ in range(int(batches)):
            yield self.buffer.sample(settings.batch_size, rng, self._n_step, settings.gamma)

    def average(
        self, losses: Sequence[tuple[Metrics, Tensor]], new_steps: int
    ) -> tuple[Metrics, Tensor]:
        """The losses of the batches that those steps earned, with the weight of one in all.

        Where not every rollout earns a batch, one that does also stands for those that do not.
        """
        if not losses:
            return {}, torch.zeros(())
        earned = self._settings.replay_ratio * max(1, new_steps) / self._settings.batch_size
        metrics, terms = zip(*losses, strict=True)
        return mean_metrics(metrics), torch.stack(terms).mean() / min(1, earned)

    def _add_hindsight(self, rollout: Rollout, ends: Slots, copies: int) -> None:
        method, shown = self._method, rollout.observations
        # Goals will now be drawn from what is achieved, so they are standardised as that too.
        method.network.observe(shown | {DESIRED: shown[ACHIEVED]}, self._sync.gather)
        if len(ends):
            assert method.compute_reward
            reward_of = GoalReward(self._spec.policy.spaces.observation, method.compute_reward)
            rng = np.random.default_rng((self.buffer.ring.count, self._sync.worker))
            relabel(self.buffer, ends, copies, reward_of, rng)

    def metrics(self) -> Metrics:
        return self._warming_up

    def state(self) -> State:
        index = self.buffer.index | {"owed": self._owed}
        private = {f"replay.{name}": tensor for name, tensor in index.items()}
        return State(private=private, appended={"replay": self.buffer.ring})
