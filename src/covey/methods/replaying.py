"""A worker's replay, and the pace at which a method learns from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

from covey.errors import InputError, SettingError
from covey.methods.interfaces import Metrics, State, Sync, mean_metrics
from covey.methods.method import Parts
from covey.methods.rollout import Rollout
from covey.methods.schedule import ScheduleSettings
from covey.settings import setting

if TYPE_CHECKING:
    from covey.memory.sum_tree import Slots

WARMING_UP = "replay_warmup"
"""A metric, given only until learning begins: the share of the warm-up that is done."""


@dataclass(frozen=True)
class ReplaySettings(ScheduleSettings):
    """Methods with replay: the dqn family, pgq, nec, qprop, sac and unreal"""

    replay_size: int = setting(
        100_000, "Observations kept for replay, shared out among the workers.", low=1
    )
    replay_warmup: int = setting(
        1000, "Observations gathered, over all workers, before any is replayed.", low=0
    )
    batch_size: int = setting(128, "Replayed steps in one gradient.", low=1, high=65536)
    replay_ratio: float = setting(
        8.0,
        "Steps replayed for each one taken. Batches of 32 every 4 steps make 8.",
        above=0,
        high=4096,
    )


class Replayer:
    """`horizon` is the most steps that one target looks ahead."""

    def __init__(
        self,
        parts: Parts,
        settings: ReplaySettings,
        sync: Sync,
        horizon: int = 1,
        needs_returns: bool = False,
        replays_sequences: bool = False,
    ) -> None:
        from covey.memory.replay import Replay

        if parts.blueprint.network.recurrent and not replays_sequences:
            raise InputError(
                "Replay draws single steps, which cannot train an LSTM. Leave recurrent out, or "
                "use --method nstep-q or ppo with it."
            )
        # A step may take two rows, and the newest must not overwrite what they still need.
        reach = settings.rollout_steps + horizon + parts.frame_stack
        if settings.replay_size < (least := 4 * reach * parts.envs * parts.workers):
            raise SettingError(
                "replay_size",
                f"replay_size must be at least {least:,} for these workers, environments and "
                f"rollouts, but it is {settings.replay_size:,}. Raise it, or use fewer of those.",
            )
        self._settings, self._sync, self._parts = settings, sync, parts
        self._owed = torch.zeros((), dtype=torch.float64)
        capacity = settings.replay_size // parts.workers
        spaces = parts.blueprint.spaces
        self.replay = Replay(spaces, parts.frame_stack, parts.envs, capacity, needs_returns)

    def add(self, rollout: Rollout) -> "Slots":
        """Returns the [T, B] slots of the observations that the steps led to."""
        from covey.memory.replay import Steps

        shown = {
            name: torch.cat([rows, rollout.last_observations[name].unsqueeze(0)]).numpy()
            for name, rows in rollout.observations.items()
        }
        finals = {name: rows.numpy() for name, rows in rollout.final_observations.items()}
        rest = (getattr(rollout, name).numpy() for name in Steps._fields[2:])
        return self.replay.add(Steps(shown, finals, *rest))

    def learn(self, steps: int, step: int, learn_from: Callable[["Slots"], Metrics]) -> Metrics:
        """Draw the batches that `steps` more steps have earned, and average their metrics."""
        settings, parts = self._settings, self._parts
        warmup = parts.budget.fit(settings, "replay_warmup") // parts.workers
        done = self.replay.ring.count / max(1, warmup)
        # Workers that update in step must all begin together.
        is_ready = torch.tensor(done >= 1 and self.replay.can_draw)
        if not all(self._sync.gather(is_ready)):
            return {WARMING_UP: min(done, 1.0)}
        batches, owed = divmod(
            self._owed.item() + settings.replay_ratio * steps, settings.batch_size
        )
        self._owed.fill_(owed)
        rng = np.random.default_rng((step, self._sync.worker))  # so there is no generator to keep
        history = [
            learn_from(self.replay.draw(settings.batch_size, rng)) for _ in range(int(batches))
        ]
        return mean_metrics(history)

    def mean_loss(self, losses: Sequence[torch.Tensor], steps: int) -> torch.Tensor:
        """The losses of the batches that `steps` steps earned, with the weight of one in all.

        Where not every rollout earns a batch, one that does also stands for those that do not.
        """
        earned = self._settings.replay_ratio * steps / self._settings.batch_size
        return torch.stack(list(losses)).mean() / min(1, earned) if losses else torch.zeros(())

    def state(self) -> State:
        index = self.replay.index | {"owed": self._owed}
        private = {f"replay.{name}": each for name, each in index.items()}
        return State(private=private, appended={"replay": self.replay.ring})
