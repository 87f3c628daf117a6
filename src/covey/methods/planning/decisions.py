"""From a rollout of steps to a rollout of decisions, for policies that plan several steps."""

import torch
from torch import Tensor

from covey.data.rollout import Rollout, states_before
from covey.data.state import Component, State
from covey.methods.planning.network import PlanningPolicy
from covey.ops.returns import fold_steps


class DecisionFolder(Component):
    """A decision that is still running when a rollout ends is held back until it is complete.

    It then goes before the next rollout's rows, as one row that stands for its steps so far.
    """

    def __init__(self, policy: PlanningPolicy, envs: int, gamma: float) -> None:
        self._policy, self._gamma = policy, gamma
        blank = policy.spaces.blank_observations(envs)
        self._observations = {name: torch.from_numpy(rows) for name, rows in blank.items()}
        self._open = {
            "state": policy.initial_state(envs),
            "plan": torch.zeros(envs, policy.plan_size),
            "reward": torch.zeros(envs),
            "duration": torch.zeros(envs),
            "terminated": torch.zeros(envs),  # a life may be lost while a plan runs on
        }

    def state(self) -> State:
        held = self._observations | self._open
        return State(private={f"held.{name}": tensor for name, tensor in held.items()})

    def fold(self, rollout: Rollout) -> tuple[Rollout, Tensor]:
        """The complete decisions, with plans for actions, and each one's [D, B] duration.

        Columns hold different numbers of them, and are padded with rows that are not valid.
        """
        held, states = self._open, states_before(rollout)
        after, upcoming = self._policy.split(rollout.states), self._policy.split(states[-1])

        def extended(first: Tensor | None, rows: Tensor, last: Tensor | None = None) -> Tensor:
            """The held row, the rollout's rows, and row T, where the next decision may fall."""
            blank = torch.zeros_like(rows[0])
            edges = [(blank if edge is None else edge).unsqueeze(0) for edge in (first, last)]
            return torch.cat([edges[0], rows, edges[1]])

        is_new, is_over = (after.taken == 1) | ~rollout.valid, upcoming.is_done
        decided = extended(held["duration"] > 0, is_new, is_over | rollout.truncated[-1])
        index, rewards, durations = fold_steps(
            extended(held["reward"], rollout.rewards),
            extended(held["duration"], rollout.valid.float()),
            decided,
            self._gamma,
        )
        # Each column's last decision is open. It pads the column, and gives the bootstrap.
        rows, columns = max(2, len(rewards)), torch.arange(decided.shape[1])

        def largest(of_steps: Tensor) -> Tensor:
            blank = of_steps.new_zeros(rows, len(columns))
            return blank.scatter_reduce(0, index, of_steps, "amax")

        starts = largest(torch.arange(len(decided)).unsqueeze(1) * decided).cummax(0).values
        observations = {
            name: extended(self._observations[name], field, rollout.last_observations[name])[
                starts, columns
            ]
            for name, field in rollout.observations.items()
        }
        plans = extended(held["plan"], after.plan)[starts, columns]
        first_states = torch.cat([held["state"].unsqueeze(0), states])[starts, columns]
        terminated = largest(extended(held["terminated"], rollout.terminated.float())) > 0
        truncated = largest(extended(None, rollout.truncated.float())) > 0
        reset = largest(extended(None, rollout.reset.float())) > 0
        ends = rollout.ended.flatten().cumsum(0).view_as(rollout.ended) * rollout.ended
        finals = largest(extended(None, ends))[:-1][(terminated | truncated)[:-1]]

        last = index[-1]
        self._hold(self._observations, {name: field[-1] for name, field in observations.items()})
        self._hold(held, {"state": first_states[-1], "plan": plans[-1]})
        totals = {"reward": rewards, "duration": durations, "terminated": terminated}
        self._hold(held, {name: total[last, columns] for name, total in totals.items()})

        complete = torch.arange(rows - 1).unsqueeze(1) < last
        durations = durations[: rows - 1] * complete
        decisions = Rollout(
            observations={name: field[:-1] for name, field in observations.items()},
            actions=plans[:-1],
            log_probs=torch.full(complete.shape, torch.nan),
            rewards=rewards[: rows - 1] * complete,
            terminated=terminated[:-1],
            truncated=truncated[:-1],
            valid=durations > 0,
            reset=reset[:-1],
            last_observations={name: field[-1] for name, field in observations.items()},
            # Number 0 stands in after a life lost in an earlier rollout, where no value counts.
            final_observations={
                name: torch.cat([rollout.last_observations[name][:1], field])[finals]
                for name, field in rollout.final_observations.items()
            },
            initial_state=first_states[0],
            states=first_states[1:],
        )
        return decisions, durations

    @staticmethod
    def _hold(held: dict[str, Tensor], values: dict[str, Tensor]) -> None:
        for name, value in values.items():
            held[name].copy_(value)
