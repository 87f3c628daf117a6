"""An environment that the caller has built already. It is borrowed, and never closed."""

from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv, VectorWrapper

from covey.envs.old_gym import modernize


class Disturbed(Exception):
    """Another borrower, such as an evaluation, has reset it. The open episodes are lost."""


class Instance:
    """Stands in for a factory."""

    def __init__(self, env: Any) -> None:
        self.env = modernize(env)
        self.borrower: object = None

    def __call__(self) -> Any:
        return (_BorrowedVector if isinstance(self.env, VectorEnv) else _BorrowedSingle)(self)


class _Borrowed:
    env: Any

    def __init__(self, owner: Instance) -> None:
        super().__init__(owner.env)  # type: ignore[call-arg]
        self._owner = owner

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        self._owner.borrower = self
        return self.env.reset(seed=seed, **{"options": options} if options else {})

    def step(self, action: Any) -> Any:
        if self._owner.borrower is not self:
            raise Disturbed("The environment has been reset by another of its users.")
        return self.env.step(action)

    def close(self, **_: Any) -> None:
        pass


class _BorrowedSingle(_Borrowed, gym.Wrapper[Any, Any, Any, Any]):
    pass


class _BorrowedVector(_Borrowed, VectorWrapper[Any, Any, Any, Any, Any]):
    pass
