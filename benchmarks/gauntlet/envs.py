"""Factories for the tasks that an id alone does not name."""

import os

import gymnasium as gym
import numpy as np


def cliff_walking() -> gym.Env:
    return gym.make("CliffWalking-v1", max_episode_steps=200)


def minatar(game: str) -> gym.Env:
    """With the game's minimal set of actions."""
    from minatar.gym import BaseEnv

    return BaseEnv(game, use_minimal_action_set=True)


def control(task: str) -> gym.Env:
    os.environ.setdefault("MUJOCO_GL", "disable")
    return gym.make(f"shimmy:dm_control/{task}-v0")


def positions(env: str) -> gym.Env:
    """A classic task that shows no velocity."""
    whole, shown = gym.make(env), {"CartPole-v1": [0, 2], "Pendulum-v1": [0, 1]}[env]
    low, high = whole.observation_space.low, whole.observation_space.high
    space = gym.spaces.Box(low[shown], high[shown], dtype=np.float32)
    return gym.wrappers.TransformObservation(whole, lambda seen: seen[shown], space)


def popgym(task: str) -> gym.Env:
    import popgym.envs

    return getattr(popgym.envs, task)()
