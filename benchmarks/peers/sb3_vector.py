"""Steps a second of Stable-Baselines3's PPO on Gymnasium's NumPy CartPole vector.

python benchmarks/peers/sb3_vector.py ENVS ROLLOUT_STEPS MINIBATCH_SIZE EPOCHS

Its steps include those that the vector spends on resets.
"""

import json
import sys
import time
from typing import Any

from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv


class _Adapter(VecEnv):
    def __init__(self, count: int) -> None:
        self._inner, self._infos = CartPoleVectorEnv(count), [{}] * count
        spaces = self._inner.single_observation_space, self._inner.single_action_space
        super().__init__(count, *spaces)

    def reset(self) -> Any:
        return self._inner.reset(seed=0)[0]

    def step_async(self, actions: Any) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, ...]:
        observations, rewards, terminated, truncated, _ = self._inner.step(self._actions)
        return observations, rewards, terminated | truncated, self._infos

    def _nothing(self, *_: object, **__: object) -> list[None]:
        return [None] * self.num_envs

    close = get_attr = set_attr = env_method = env_is_wrapped = _nothing


def main(envs: int, rollout: int, minibatch: int, epochs: int) -> None:
    agent = PPO("MlpPolicy", _Adapter(envs), n_steps=rollout, batch_size=minibatch, n_epochs=epochs)
    first, started = agent.learn(1).num_timesteps, time.monotonic()
    last = agent.learn(8 * first, reset_num_timesteps=False).num_timesteps
    print(json.dumps({"rate": round((last - first) / (time.monotonic() - started))}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
