"""covey on its defaults beside its peers on their tuned settings, in turn on the same cores."""

import statistics
from typing import Any

from baselines import import_seconds, peer_command
from harness import SEEDS, train

_CLASSIC = {"CartPole-v1": 475, "Pendulum-v1": -200}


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
