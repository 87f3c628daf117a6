"""A PettingZoo environment, parallel or turn-taking, as one kind of thing.

That library need not be installed, since its classes are known by their names.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from covey.envs.member import LARGEST_REWARD, read_reward
from covey.errors import InputError
from covey.spaces import MaskFinder, Spaces
from covey.utils.heartbeat import heartbeat

_FIND_MASK = MaskFinder()


class Turn(NamedTuple):
    """An agent must act, or has left the game. Its reward is all since it last acted."""

    seat: str
    observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: Mapping[str, Any]

    @property
    def has_ended(self) -> bool:
        return self.terminated or self.truncated

    @property
    def mask(self) -> Any:
        return _FIND_MASK(self.observation, self.info)


def is_pettingzoo(env: Any) -> bool:
    return _is_a(env, "AECEnv") or _is_a(env, "ParallelEnv")


def _is_a(env: Any, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(env).__mro__)


class Game:
    """A seat is an agent's name, as text. The game is over when no seat is `waiting`."""

    def __init__(self, inner: Any) -> None:
        self.inner, self.takes_turns = inner, _is_a(inner, "AECEnv")
        self.metadata = getattr(inner, "metadata", {})
        if not getattr(inner, "possible_agents", None):
            raise InputError(
                f"{type(inner).__name__} does not say which agents it may have.",
                "Give it possible_agents, a list of all their names.",
            )
        self._agents = {str(agent): agent for agent in inner.possible_agents}
        self.spaces = {
            seat: Spaces(inner.observation_space(agent), inner.action_space(agent))
            for seat, agent in self._agents.items()
        }
        self.waiting: dict[str, Turn] = {}
        self.returns: dict[str, float] = {}
        """Of the seats that have taken part so far."""
        self.length = 0
        """Every agent's actions."""
        self._playing: set[str] = set()

    @heartbeat.interruptible
    def reset(self, seed: int | None) -> list[Turn]:
        self.waiting, self.returns, self.length, self._playing = {}, {}, 0, set()
        result = self.inner.reset(seed=seed)
        if self.takes_turns:
            turns = self._next_in_turn()
        else:
            turns = self._all_at_once(result[0], {}, {}, {}, result[1])
        if not self._record(turns):
            raise InputError("The game has no agent to act after reset.", "Have reset set agents.")
        heartbeat.beat(starting=True)
        return turns

    @heartbeat.interruptible
    def step(self, actions: Mapping[str, Any]) -> list[Turn]:
        """Takes one for each seat that is waiting."""
        self.length += len(actions)
        if self.takes_turns:
            self.inner.step(*actions.values())
            turns = self._next_in_turn()
        else:
            named = {self._agents[seat]: action for seat, action in actions.items()}
            turns = self._all_at_once(*self.inner.step(named))
        self._record(turns)
        heartbeat.beat()
        return turns

    def margin(self, seat: str) -> float:
        """Its return, less the best of the others'."""
        returns = dict.fromkeys(self.spaces, 0.0) | self.returns
        return returns.pop(seat) - max(returns.values())

    def render(self) -> Any:
        return self.inner.render()

    def close(self) -> None:
        self.inner.close()

    def _record(self, turns: list[Turn]) -> bool:
        self.waiting = {turn.seat: turn for turn in turns if not turn.has_ended}
        for seat, _, reward, *_ in turns:
            if seat not in self.spaces:
                raise InputError(f"The agent {seat} is not in possible_agents.", "Add it there.")
            if not abs(reward) <= LARGEST_REWARD:
                raise FloatingPointError(f"The environment returned a reward of {reward}.")
            self.returns[seat] = self.returns.get(seat, 0.0) + reward
        return bool(self.waiting)

    def _next_in_turn(self) -> list[Turn]:
        """Those that have just left, each of which takes a step of nothing, and the next to act."""
        env, turns = self.inner, list[Turn]()
        while env.agents:
            observation, reward, terminated, truncated, info = env.last()
            ends = bool(terminated), bool(truncated)
            turn = Turn(str(env.agent_selection), observation, read_reward(reward), *ends, info)
            if turn.has_ended and any(earlier.seat == turn.seat for earlier in turns):
                raise InputError(
                    f"The agent {turn.seat} has ended, but its step of None did not remove it.",
                    "Have step call _was_dead_step for such an agent.",
                )
            turns.append(turn)
            if not turn.has_ended:
                self._playing.add(turn.seat)
                break
            self._playing.discard(turn.seat)
            env.step(None)
        if vanished := self._playing.difference(map(str, env.agents)):
            raise InputError(
                f"The agent {min(vanished)} left agents before it was told its last reward.",
                "Set its termination and leave it there. Its step of None then removes it, by "
                "_was_dead_step.",
            )
        return turns

    def _all_at_once(self, *outcome: Mapping[Any, Any]) -> list[Turn]:
        """An agent that has gone without a word has terminated, at its last observation."""
        observations, rewards, terminations, truncations, infos = outcome
        present, turns = {str(agent): agent for agent in self.inner.agents}, []
        for seat in {**self.waiting, **present}:
            agent, before = self._agents.get(seat, seat), self.waiting.get(seat)
            truncated = bool(truncations.get(agent, False))
            terminated = bool(terminations.get(agent, False)) or not (seat in present or truncated)
            if not before and (terminated or truncated):
                continue
            is_gone = before and (terminated or truncated) and agent not in observations
            observation = before.observation if before and is_gone else observations[agent]
            reward, info = read_reward(rewards.get(agent, 0.0)), infos.get(agent, {})
            turns.append(Turn(seat, observation, reward, terminated, truncated, info))
        for seat in self.returns.keys() - {turn.seat for turn in turns}:  # paid after it has left
            self.returns[seat] += read_reward(rewards.get(self._agents[seat], 0.0))
        return turns
