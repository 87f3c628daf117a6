"""Stable-Baselines3 on the settings of its zoo, with PyTorch free to use every core.

python benchmarks/peers/sb3.py METHOD STEPS [SEED [TARGET_SCORE]]
"""

import json
import statistics
import sys

from stable_baselines3 import A2C, DQN, SAC
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize


def _pong(count: int, seed: int) -> VecFrameStack:
    import ale_py  # noqa: F401  (registers the ids)

    return VecFrameStack(make_atari_env("PongNoFrameskip-v4", n_envs=count, seed=seed), 4)


def a2c(seed: int) -> BaseAlgorithm:
    optimizer = {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": 1e-5}}
    weights = {"ent_coef": 0.01, "vf_coef": 0.25}
    return A2C("CnnPolicy", _pong(16, seed), policy_kwargs=optimizer, device="cpu", **weights)


def dqn(seed: int) -> BaseAlgorithm:
    """Batches of 32 every 4 steps, with no warm-up to flatter the rate."""
    pace = {"batch_size": 32, "train_freq": 4, "learning_starts": 0, "target_update_interval": 1000}
    return DQN("CnnPolicy", _pong(1, seed), 1e-4, 100_000, device="cpu", **pace)


def trpo(seed: int) -> BaseAlgorithm:
    from sb3_contrib import TRPO

    envs = VecNormalize(make_vec_env("HalfCheetah-v5", n_envs=2, seed=seed))
    tuned = {"n_steps": 1024, "cg_max_steps": 25, "n_critic_updates": 20, "target_kl": 0.04}
    return TRPO("MlpPolicy", envs, seed=seed, device="cpu", **tuned)


def sac(seed: int) -> BaseAlgorithm:
    return SAC("MlpPolicy", "Pendulum-v1", 1e-3, seed=seed, device="cpu")


def main(method: str, steps: str, seed: str = "0", target: str = "inf") -> None:
    agent = {build.__name__: build for build in (a2c, dqn, trpo, sac)}[method](int(seed))

    def latest() -> list[float]:
        return [episode["r"] for episode in list(agent.ep_info_buffer)[-20:]]

    def is_short_of_target(*_: object) -> bool:
        """By covey's rule: the mean of the last 20 episodes."""
        return len(returns := latest()) < 20 or statistics.fmean(returns) < float(target)

    agent.learn(int(steps), is_short_of_target)
    score = round(statistics.fmean(latest()), 1) if latest() else None
    print(json.dumps({"steps": agent.num_timesteps, "score": score}))


if __name__ == "__main__":
    main(*sys.argv[1:])
