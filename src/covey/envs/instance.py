"""An environment that the caller has built already. It is borrowed, and never closed."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv, VectorWrapper

from covey.envs.games.game import Game, Turn
from covey.envs.old_gym import modernize


class Disturbed(Exception):
    """Another borrower, such as an evaluation, has reset it. The open episodes are lost."""


class Instance:
    """Stands in for a factory."""

    def __init__(self, env: Any) -> None:
        self.env = modernize(env)
        self.borrower: object = None

    def __call__(self) -> Any:
        if isinstance(self.env, Game):
            return _BorrowedGame(self)
        return (_BorrowedVector if isinstance(self.env, VectorEnv) else _BorrowedSingle)(self)

    def require_borrower(self, borrower: object) -> None:
        if self.borrower is not borrower:
            raise Disturbed("The environment has been reset by another of its users.")


class _Borrowed:
    env: Any

    def __init__(self, owner: Instance) -> None:
        super().__init__(owner.env)  # type: ignore[call-arg]
        self._owner = owner

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        self._owner.borrower = self
        return self.env.reset(seed=seed, **{"options": options} if options else {})

    def step(self, action: Any) -> Any:
        self._owner.require_borrower(self)
        return self.env.step(action)

    def close(self, **_: Any) -> None:
        pass


class _BorrowedGame(Game):
    def __init__(self, owner: Instance) -> None:
        super().__init__(owner.env.inner)
        self._owner = owner

    def reset(self, seed: int | None) -> list[Turn]:
        self._owner.borrower = self
        return super().reset(seed)

    def step(self, actions: Mapping[str, Any]) -> list[Turn]:
        self._owner.require_borrower(self)
        return super().step(actions)

    def close(self) -> None:
        pass


class _BorrowedSingle(_Borrowed, gym.Wrapper[Any, Any, Any, Any]):
    pass


class _BorrowedVector(_Borrowed, VectorWrapper[Any, Any, Any, Any, Any]):
    pass
