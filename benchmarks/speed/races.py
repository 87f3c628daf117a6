"""covey on its defaults beside its peers on their tuned settings, in turn on the same cores."""

import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from harness.atari_5 import ATARI_5
from harness.baselines import import_seconds, peer_command, random_score, sb3_ppo_estimate
from harness.command import ATARI_SEEDS, HELD_OUT_SEEDS, SEEDS, train
from harness.results import cpu_name
from harness.rows import Heat, Row

_SB3 = "stable_baselines3"
_CLASSIC = {"CartPole-v1": 475, "Pendulum-v1": -200}
_MUJOCO = ("Hopper-v5", "HalfCheetah-v5")
_UNSEEN = ("Assault", "MsPacman", "KungFuMaster")
_RACE_SECONDS = 120


def classic_race() -> dict[str, Any]:
    """Seconds to solve CartPole and Pendulum, less the import of PyTorch for those that make it."""
    peer_command("rl_tools", 0, -10_000)  # compiles it
    rows, medians = [], {}
    for env, target in _CLASSIC.items():
        for seed in HELD_OUT_SEEDS:
            with train(env, "--target-score", target, "--seed", seed) as run:
                facts = run.timed_facts()
                runs = {"covey": {name: facts[name] for name in ("steps", "score", "seconds")}}
                runs["covey"]["eval"] = run.evaluate()
            importing = statistics.median(import_seconds("torch") for _ in range(3))
            for library in (_SB3, "sbx"):
                runs[library] = peer_command("sb3_ppo", library, env, seed, target)
            for result in runs.values():
                result["seconds"] = round(result["seconds"] - importing, 2)
            if env == "Pendulum-v1":  # it has no discrete actions
                runs["rltools"] = peer_command("rl_tools", seed, target)
            rows += [
                {"env": env, "seed": seed, "name": name} | result for name, result in runs.items()
            ]
            print(env, seed, runs, flush=True)
        medians[env] = {
            name: statistics.median(
                r["seconds"] for r in rows if (r["env"], r["name"]) == (env, name)
            )
            for name in runs
        }
    return {"medians": medians, "rows": rows}


def mujoco_race() -> list[Heat]:
    """A million steps of Hopper and of HalfCheetah with ppo, and Stable-Baselines3's rate."""
    return [Heat({"env": env}, partial(_same_steps, env)) for env in _MUJOCO]


def mujoco_peer() -> dict[str, Any]:
    """Stable-Baselines3's scores in that race. Steps are the measure, so each has one core."""

    def row(env: str) -> Row:
        return {"env": env} | peer_command("sb3_ppo", _SB3, env, SEEDS[0], OMP_NUM_THREADS="1")

    with ThreadPoolExecutor() as pool:
        return {"rows": list(pool.map(row, _MUJOCO))}


def atari_race() -> list[Heat]:
    """Two minutes of each library on games that nothing was tuned on, with sticky actions."""
    envs = [f"ALE/{game}-v5" for game in _UNSEEN]
    return [Heat({"env": env}, partial(_same_time, env)) for env in envs]


def atari_5() -> list[Heat]:
    """A million steps of each game of Atari-5 (Aitchison et al. 2023), with sticky actions."""
    return [
        Heat({"game": game}, partial(_timed, f"ALE/{game}-v5", ATARI_SEEDS[0], "--steps", "1M"))
        for game in ATARI_5
    ]


def _same_steps(env: str) -> Row:
    row = _timed(env, SEEDS[0], "--method", "ppo", "--steps", "1M")
    return row | {_SB3: sb3_ppo_estimate(env, SEEDS[0], 1_000_000)}


def _same_time(env: str) -> Row:
    row = _timed(env, ATARI_SEEDS[0], "--time", _RACE_SECONDS)
    theirs = peer_command("sb3_ppo", _SB3, env, ATARI_SEEDS[0], "inf", row["covey"]["seconds"])
    return row | {_SB3: theirs, "random": random_score(env)}


def _timed(env: str, seed: int, *flags: object) -> Row:
    with train(env, "--seed", seed, *flags) as run:
        ours = run.timed_facts() | {"eval": run.evaluate(), "curve": run.curve()}
    return {"seeds": [seed], "cpu": cpu_name(), "covey": ours}
