"""Stable-Baselines3 on its own defaults, for a time that leaves out its imports.

python benchmarks/peers/sb3_untuned.py ppo|sac ENV ARGS_AS_JSON SECONDS SEED
"""

import json
import runpy
import sys
import time
from typing import Any

import gymnasium as gym
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor


def make(name: str, args: dict[str, Any]) -> gym.Env:
    """Flattened, and without text, since its default policy takes nothing else."""
    file, _, member = name.partition(".py:")
    env = runpy.run_path(f"{file}.py")[member](**args) if member else gym.make(name, **args)
    if "mission" in getattr(env.observation_space, "spaces", ()):
        env = gym.wrappers.FilterObservation(env, ["image", "direction"])
    return Monitor(gym.wrappers.FlattenObservation(env))


def main(method: str, name: str, args: str, seconds: str, seed: str) -> None:
    deadline, kind = time.monotonic() + float(seconds), {"ppo": PPO, "sac": SAC}[method]
    agent = kind("MlpPolicy", make(name, json.loads(args)), seed=int(seed), device="cpu")
    agent.learn(10**12, lambda *_: time.monotonic() < deadline)
    mean, _ = evaluate_policy(agent, make(name, json.loads(args)), 20)
    print(json.dumps({"steps": agent.num_timesteps, "eval": round(float(mean), 2)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
