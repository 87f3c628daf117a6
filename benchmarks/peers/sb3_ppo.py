"""PPO on the tuned settings of Stable-Baselines3's zoo, in that library or in SBX, its JAX twin.

python benchmarks/peers/sb3_ppo.py stable_baselines3|sbx ENV SEED [TARGET_SCORE [SECONDS]]
"""

import importlib
import json
import statistics
import sys
import time

from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from torch import nn

_WIDE = {"log_std_init": -2, "ortho_init": False, "activation_fn": nn.ReLU, "net_arch": [256, 256]}
_SETTINGS = ("n_steps", "batch_size", "n_epochs", "gamma", "gae_lambda", "ent_coef")


def _falling(start: float) -> object:
    return lambda left: start * left


def _tuned(
    values: tuple[float, ...], lr: object, clip: object, **more: object
) -> dict[str, object]:
    return dict(zip(_SETTINGS, values, strict=True), learning_rate=lr, clip_range=clip, **more)


ZOO = {  # environments, steps and settings
    "CartPole-v1": (8, 10**5, _tuned((32, 256, 20, 0.98, 0.8, 0), _falling(1e-3), _falling(0.2))),
    "Pendulum-v1": (
        4,
        10**5,
        _tuned((1024, 64, 10, 0.9, 0.95, 0), 1e-3, 0.2, use_sde=True, sde_sample_freq=4),
    ),
    "Hopper-v5": (
        1,
        10**6,
        _tuned((512, 32, 5, 0.999, 0.99, 0.00229519), 9.80828e-5, 0.2)
        | {"max_grad_norm": 0.7, "vf_coef": 0.835671, "policy_kwargs": _WIDE},
    ),
    "HalfCheetah-v5": (
        1,
        10**6,
        _tuned((512, 64, 20, 0.98, 0.92, 0.000401762), 2.0633e-5, 0.1)
        | {"max_grad_norm": 0.8, "vf_coef": 0.58096, "policy_kwargs": _WIDE},
    ),
    "atari": (8, 10**7, _tuned((128, 256, 4, 0.99, 0.95, 0.01), _falling(2.5e-4), _falling(0.1))),
}


def main(library: str, env: str, seed: str, target: str = "inf", seconds: str = "inf") -> None:
    started, (count, steps, settings) = time.monotonic(), ZOO.get(env, ZOO["atari"])
    if env in ZOO:
        envs, policy = make_vec_env(env, count, int(seed)), "MlpPolicy"
        envs = VecNormalize(envs, gamma=settings["gamma"]) if "policy_kwargs" in settings else envs
    else:
        import ale_py  # noqa: F401  (registers the ids)

        # Its wrapper skips the frames.
        games = make_atari_env(env, count, int(seed), env_kwargs={"frameskip": 1})
        envs, policy = VecFrameStack(games, 4), "CnnPolicy"
    if library == "sbx":  # whose PPO has no state-dependent noise
        settings = {name: value for name, value in settings.items() if "sde" not in name}
    agent = importlib.import_module(library).PPO(policy, envs, seed=int(seed), **settings)

    def latest() -> list[float]:
        return [episode["r"] for episode in list(agent.ep_info_buffer)[-20:]]

    rollout_size, rollout_ends = count * settings["n_steps"], []

    def goes_on(*_: object) -> bool:
        """By covey's rule: the mean of the last 20 episodes. Asking costs time, so not always."""
        if agent.num_timesteps % rollout_size == 0:
            rollout_ends.append(time.monotonic())
        returns = latest() if agent.num_timesteps % (8 * count) == 0 else []
        has_arrived = len(returns) == 20 and statistics.fmean(returns) >= float(target)
        return not has_arrived and time.monotonic() - started < float(seconds)

    agent.learn(steps, goes_on)
    score = round(statistics.fmean(latest()), 1) if latest() else None
    facts, trained = {"steps": agent.num_timesteps, "score": score}, time.monotonic()
    if len(rollout_ends) > 1:  # whole cycles of learning and acting, without the start-up
        cycle = (rollout_ends[-1] - rollout_ends[0]) / (len(rollout_ends) - 1)
        facts["steady_rate"] = round(rollout_size / cycle, 1)
    if isinstance(envs, VecNormalize):
        envs.training = False
        facts["eval"] = round(float(evaluate_policy(agent, envs, 20)[0]), 1)
    print(json.dumps(facts | {"eval_seconds": time.monotonic() - trained}))


if __name__ == "__main__":
    main(*sys.argv[1:])
