"""RLtools' SAC on its defaults, which are made for Pendulum. Its first run compiles C++.

python benchmarks/peers/rl_tools.py SEED TARGET_SCORE
"""

import json
import statistics
import sys
from collections import deque

import gymnasium as gym
from rltools import SAC

_RETURNS = deque(maxlen=20)


def _make(seed: int) -> gym.Env:
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("Pendulum-v1"))
    env.return_queue = _RETURNS
    env = gym.wrappers.RescaleAction(env, -1, 1)
    env.reset(seed=seed)
    return env


def main(seed: str, target: str) -> None:
    sac = SAC(lambda: _make(int(seed)), enable_evaluation=False, STEP_LIMIT=100_000)
    state, steps = sac.State(int(seed)), 1
    while not state.step() and (len(_RETURNS) < 20 or sum(_RETURNS) / 20 < float(target)):
        steps += 1
    print(json.dumps({"steps": steps, "score": round(statistics.fmean(_RETURNS), 1)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
