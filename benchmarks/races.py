"""covey on its defaults beside its peers on their tuned settings, in turn on the same cores."""

import statistics
from typing import Any

from baselines import import_seconds, peer_command, random_score
from harness import SEEDS, train

_CLASSIC = {"CartPole-v1": 475, "Pendulum-v1": -200}
_TUNED_ON = ("SpaceInvaders", "Qbert", "Seaquest")
_UNSEEN = ("Asterix", "Boxing", "MsPacman")


def classic_race() -> dict[str, Any]:
    """Seconds to solve CartPole and Pendulum, less the import of PyTorch for those that make it."""
    peer_command("rl_tools", 0, -10_000)  # compiles it
    rows, medians = [], {}
    for env, target in _CLASSIC.items():
        for seed in SEEDS:
            with train(env, "--target-score", target, "--seed", seed) as run:
                facts = run.timed_facts()
                runs = {"covey": {name: facts[name] for name in ("steps", "score", "seconds")}}
                runs["covey"]["eval"] = run.evaluate()
            importing = import_seconds("torch")
            for library in ("stable_baselines3", "sbx"):
                runs[library] = peer_command("sb3_ppo", library, env, seed, target)
            for each in runs.values():
                each["seconds"] = round(each["seconds"] - importing, 1)
            if env == "Pendulum-v1":  # it has no discrete actions
                runs["rltools"] = peer_command("rl_tools", seed, target)
            rows += [{"env": env, "seed": seed, "name": name} | each for name, each in runs.items()]
            print(env, seed, runs, flush=True)
        medians[env] = {
            name: statistics.median(
                r["seconds"] for r in rows if (r["env"], r["name"]) == (env, name)
            )
            for name in runs
        }
    return {"medians": medians, "rows": rows}


def mujoco_race() -> dict[str, Any]:
    """A million steps of Hopper and of HalfCheetah, with ppo and with Stable-Baselines3's."""
    rows = []
    for env in ("Hopper-v5", "HalfCheetah-v5"):
        ours = _million_steps(env)
        theirs = peer_command("sb3_ppo", "stable_baselines3", env, SEEDS[0])
        rows.append({"env": env, "stable_baselines3": theirs, "covey": ours})
        print(rows[-1], flush=True)
    return {"rows": rows}


def atari_race() -> dict[str, Any]:
    """A million steps of six games with sticky actions. Stable-Baselines3 gets the same time."""
    rows = []
    for game in (*_TUNED_ON, *_UNSEEN):
        env = f"ALE/{game}-v5"
        ours = _million_steps(env)
        theirs = peer_command("sb3_ppo", "stable_baselines3", env, SEEDS[0], "inf", ours["seconds"])
        row = {"env": env, "tuned_on": game in _TUNED_ON, "random": random_score(env)}
        rows.append(row | {"stable_baselines3": theirs, "covey": ours})
        print(rows[-1], flush=True)
    return {"rows": rows}


def breakout() -> dict[str, Any]:
    """a3c on the long-atari preset, for 10M steps. Steps are the measure, so it may share cores."""
    flags = ("--preset", "long-atari", "--steps", "10M", "--set", "noop_max=30")
    with train("BreakoutNoFrameskip-v4", *flags, "--seed", SEEDS[0]) as run:
        return run.facts() | {"eval": run.evaluate(), "curve": run.curve(100)}


def _million_steps(env: str) -> dict[str, Any]:
    with train(env, "--steps", "1M", "--seed", SEEDS[0]) as run:
        return run.timed_facts() | {"eval": run.evaluate(), "curve": run.curve()}
