"""What each method's own mechanism gains, on tasks that take seconds."""

import copy
from collections import deque
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import torch
from tasks import Corridor, Password, Recall
from trials import Trial

from covey.methods.a3c import A3C
from covey.methods.impala import Impala

CURIOSITY = f"{Path(__file__).parents[1] / 'examples' / 'curiosity.py'}:Curiosity"


class LaggingImpala(Impala):
    """Its actor is held 50 updates behind."""

    def actor(self, step):
        self.history = getattr(self, "history", deque(maxlen=51))
        self.history.append(copy.deepcopy(self.policy))
        return self.history[0]


class LaggingWithoutVTrace(LaggingImpala):
    """Every ratio is 1, as if the newest policy had acted."""

    def learn(self, rollout, step):
        with torch.no_grad():
            log_probs = self.policy(rollout.observations).distribution.log_prob(rollout.actions)
        return super().learn(replace(rollout, log_probs=log_probs), step)


class WithoutBaseline(A3C):
    """Every value is zero, so the advantage is the rollout's bare return."""

    def unroll(self, rollout, newest=True):
        distribution, values, next_values = super().unroll(rollout, newest)
        return distribution, 0 * values, 0 * next_values


def padded_cartpole() -> gym.Env:
    return gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: reward + 10)


def compare(task: str, env: Any, common: dict, variants: dict[str, dict], **plan) -> list[Trial]:
    return [
        Trial({"task": task, "variant": name}, env, {"settings": common | settings}, **plan)
        for name, settings in variants.items()
    ]


def ablations() -> list[Trial]:
    """Each variant's evaluation score after a fixed number of steps."""
    return [
        *compare(
            "a3c, Pendulum",
            "Pendulum-v1",
            {"method": "a3c", "steps": 100_000},
            {
                "defaults": {},
                "gae_lambda=1": {"gae_lambda": 1},
                "value_weight=0": {"value_weight": 0},
                "optimizer=adam": {"optimizer": "adam"},
                "normalize_returns=false": {"normalize_returns": False},
                "separate_critic=true": {"separate_critic": True},
            },
        ),
        *compare(
            "a3c, corridor with a near reward",
            partial(Corridor, near_reward=0.1),
            {"method": "a3c", "steps": 20_000},
            {"defaults": {}, "entropy_weight=0": {"entropy_weight": 0}},
        ),
        *compare(
            "a3c, CartPole",
            "CartPole-v1",
            {"method": "a3c", "steps": 150_000},
            {
                "defaults": {},
                "muon_damping=true": {"muon_damping": True},
                "epsilon_greedy=true": {"epsilon_greedy": True, "epsilon_steps": 100_000},
                "preset=separate-greedy": {"preset": "separate-greedy"},
            },
        ),
        *compare(
            "a3c-lstm, recall after 5 steps",
            partial(Recall, delay=5),
            {"steps": 30_000},
            {"defaults": {"method": "a3c-lstm"}, "no LSTM": {"method": "a3c"}},
            episodes=200,
        ),
        *compare(
            "a3c-repeat, 40-cell corridor",
            partial(Corridor, cells=40, limit=80),
            {"method": "a3c-repeat", "steps": 60_000, "repeat_warmup": 0},
            {"max_repeat=10": {"max_repeat": 10}, "max_repeat=1": {"max_repeat": 1}},
        ),
        *compare(
            "a3c-sequence, unseen password",
            Password,
            {"method": "a3c-sequence", "steps": 100_000, "target_score": 0.95},
            {"defaults": {}, "max_sequence=1": {"max_sequence": 1}},
            episodes=200,
            deterministic=False,
        ),
        *compare(
            "a2c, CartPole with 10 added to each reward",
            padded_cartpole,
            {"steps": 40_000, "gae_lambda": 1},
            {"defaults": {"method": "a2c"}, "zero baseline": {"method": WithoutBaseline}},
            deterministic=False,
        ),
        *compare(
            "ppo, CartPole with 20 epochs at lr 3e-3",
            "CartPole-v1",
            {"method": "ppo", "steps": 20_000, "epochs": 20, "lr": 3e-3},
            {"clip_range=0.2": {"clip_range": 0.2}, "no clipping": {"clip_range": 1e9}},
            metric="kl",
        ),
        *compare(
            "impala, CartPole with actors 50 updates behind",
            "CartPole-v1",
            {"steps": 100_000},
            {
                "V-trace": {"method": LaggingImpala},
                "no correction": {"method": LaggingWithoutVTrace},
            },
        ),
        *compare(
            "ppo, 30-cell corridor",
            partial(Corridor, cells=30, limit=60),
            {"method": "ppo", "steps": 60_000},
            {"curiosity": {"bonus": CURIOSITY, "bonus_lr": 0.01}, "no bonus": {}},
        ),
        *compare(
            "ppo, the curiosity example's path",
            partial(gym.make, "FrozenLake-v1", desc=["S" + "F" * 28 + "G"], is_slippery=False),
            {"method": "ppo", "steps": 80_000},
            {"curiosity": {"bonus": CURIOSITY, "bonus_lr": 0.01}, "no bonus": {}},
        ),
    ]
