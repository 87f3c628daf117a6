"""A peer's updates a second, with acting, once it has warmed up.

python benchmarks/peers/replay_updates.py stable_baselines3|sbx|rltools sac|dqn ENV SHAPE_AS_JSON
"""

import importlib
import json
import sys
import time
from collections.abc import Callable

import gymnasium as gym

_WARM_UP, _SECONDS = 512, 6


def _baselines(library: str, method: str, env: str, shape: dict[str, int]) -> Callable[[], int]:
    from stable_baselines3.common.env_util import make_vec_env

    keywords = {"policy_kwargs": {"net_arch": [shape["width"]] * 2}, "batch_size": shape["batch"]}
    keywords |= {"train_freq": shape["rollout"], "gradient_steps": shape["updates"]}
    keywords |= {"exploration_fraction": 1e-6} if method == "dqn" else {}
    kind = getattr(importlib.import_module(library), method.upper())
    agent = kind("MlpPolicy", make_vec_env(env, shape["envs"]), seed=0, **keywords)
    return lambda: agent.learn(256, reset_num_timesteps=False).num_timesteps


def _rl_tools(library: str, method: str, env: str, shape: dict[str, int]) -> Callable[[], int]:
    from rltools import SAC

    interval = shape["rollout"] // shape["updates"]
    keywords = {"CRITIC_TARGET_UPDATE_INTERVAL": interval, "N_WARMUP_STEPS": 256}
    for part in ("ACTOR", "CRITIC"):
        keywords |= {f"{part}_BATCH_SIZE": shape["batch"], f"{part}_HIDDEN_DIM": shape["width"]}
        keywords[f"{part}_TRAINING_INTERVAL"] = interval

    def make() -> gym.Env:
        made = gym.wrappers.RescaleAction(gym.make(env), -1, 1)
        made.reset(seed=0)
        return made

    name = f"updates_{shape['width']}"
    sac = SAC(make, enable_evaluation=False, interface_name=name, STEP_LIMIT=10**6, **keywords)
    state, taken = sac.State(0), []

    def advance() -> int:
        taken.extend(state.step() for _ in range(16))
        return len(taken)

    return advance


def main(library: str, method: str, env: str, text: str) -> None:
    shape = json.loads(text)
    advance = (_rl_tools if library == "rltools" else _baselines)(library, method, env, shape)
    while (first := advance()) < _WARM_UP:
        pass
    started, last = time.monotonic(), first
    while time.monotonic() - started < _SECONDS:
        last = advance()
    updates = (last - first) / (shape["envs"] * shape["rollout"]) * shape["updates"]
    print(json.dumps({"rate": round(updates / (time.monotonic() - started), 1)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
