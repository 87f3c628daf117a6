"""The actor-critic methods, with and without each mechanism."""

import copy
from collections import deque
from dataclasses import replace
from functools import partial

import gymnasium as gym
import torch
from harness.command import ROOT
from harness.trials import Trial, compare
from tasks import Corridor, ImageMaze, Recall

from covey.methods.a3c import A3C
from covey.methods.impala import Impala

CURIOSITY = f"{ROOT / 'examples' / 'curiosity.py'}:Curiosity"
_DAMPED = {"muon_damping": True}  # as in a3c and impala, whose defaults a subclass does not get
_NO_AUXILIARY_TASKS = {"pixel_weight": 0, "value_replay_weight": 0, "reward_weight": 0}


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

    def unroll(self, rollout):
        distribution, values, next_values = super().unroll(rollout)
        return distribution, 0 * values, 0 * next_values


def padded_cartpole() -> gym.Env:
    return gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: reward + 10)


def actor_critic() -> list[Trial]:
    """Each variant's evaluation score after a fixed number of steps, or its steps to one."""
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
                "muon_damping=false": {"muon_damping": False},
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
            "a2c, CartPole with 10 added to each reward",
            padded_cartpole,
            {"steps": 40_000, "gae_lambda": 1} | _DAMPED,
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
            {"steps": 100_000} | _DAMPED,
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
        *compare(
            "sac, Pendulum",
            "Pendulum-v1",
            {"method": "sac", "steps": 5000},
            {"defaults": {}, "no entropy": {"initial_alpha": 1e-12, "alpha_lr": 0}},
            metric="entropy",
        ),
        *compare(
            "maze as an image",
            ImageMaze,
            {"steps": 30_000, "target_score": 0.99, "workers": 1},
            {
                "unreal": {"method": "unreal"},
                "unreal with no auxiliary task": {"method": "unreal"} | _NO_AUXILIARY_TASKS,
                "a3c-lstm": {"method": "a3c-lstm"},
            },
            deterministic=False,
        ),
    ]
