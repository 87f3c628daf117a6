"""Dense networks on cheap tasks, where the time is all covey's or its peers'."""

import json
import statistics
from typing import Any

from harness.baselines import peer_command
from harness.command import HELD_OUT_SEEDS, as_flags, on_cores, train

from covey.config.resolve import resolve

VECTOR = "gymnasium.envs.classic_control.cartpole:CartPoleVectorEnv"

_SB3 = "stable_baselines3"
_PLAIN = {"optimizer": "adam", "activation": "relu"}
_UPDATES = [  # the method, whose settings, the task, the peers, and what covey changes
    ("sac", "covey's", "Pendulum-v1", (_SB3, "sbx", "rltools"), {}),
    (
        *("sac", "theirs", "Pendulum-v1", (_SB3, "sbx", "rltools")),
        {"hidden_sizes": [256, 256], "q_sizes": [256, 256], "replay_ratio": 256, "rollout_steps": 1}
        | _PLAIN,
    ),
    ("dqn", "covey's", "CartPole-v1", (_SB3, "sbx"), {}),
    (
        *("dqn", "theirs", "CartPole-v1", (_SB3, "sbx")),
        {"hidden_sizes": [256, 256], "batch_size": 64, "replay_ratio": 32, "double": False}
        | {"envs_per_worker": 1, "rollout_steps": 256, "n_step": 1}
        | _PLAIN,
    ),
]


def vector_race() -> dict[str, Any]:
    """ppo on 1,024 CartPoles in NumPy: its rate on one core and two, and its runs to 475."""
    values, rows = resolve(VECTOR, {"num_envs": 1024}, {}).values(), []
    shape = [
        values[name] for name in ("envs_per_worker", "rollout_steps", "minibatch_size", "epochs")
    ]
    flags = "--env-arg", "num_envs=1024"
    for cores in (1, 2):
        with on_cores(cores), train(VECTOR, *flags, "--seed", 1) as run:
            ours = {"whole": run.timed_facts()["steps_per_second"], "steady": run.steady_rate()}
            theirs = peer_command("sb3_vector", *shape, OMP_NUM_THREADS=str(cores))["rate"]
        rows.append({"cores": cores, **ours, _SB3: theirs})
    runs = []
    for seed in HELD_OUT_SEEDS:
        with train(VECTOR, *flags, "--target-score", 475, "--seed", seed) as run:
            runs.append(run.timed_facts() | {"eval": run.evaluate()})
    return {"shape": shape, "rows": rows, "runs": runs}


def update_race() -> dict[str, Any]:
    """Updates a second of sac and dqn, with acting. All have the same network, batch and pace."""
    rows = []
    for method, whose, env, peers, settings in _UPDATES:
        settings = settings | {"method": method, "replay_warmup": 100, "survey": False}
        settings |= {"policy_delay": 1} if method == "sac" else {}  # as in the peers
        values = resolve(env, {}, settings).values()
        shape = {"width": values["hidden_sizes"][0], "batch": values["batch_size"]}
        shape |= {"envs": values["envs_per_worker"], "rollout": values["rollout_steps"]}
        per_step = values["replay_ratio"] / shape["batch"]
        shape["updates"] = round(per_step * shape["envs"] * shape["rollout"])
        rates: dict[str, list[float]] = {name: [] for name in ("covey", *peers)}
        for _ in range(3):  # in turn, since the machine drifts
            with train(env, "--time", 9, "--seed", 1, *as_flags(settings)) as run:
                rates["covey"].append(round(run.steady_rate(skip=1) * per_step, 1))
            for peer in peers:
                rates[peer].append(
                    peer_command("replay_updates", peer, method, env, json.dumps(shape))["rate"]
                )
        medians = {name: statistics.median(own) for name, own in rates.items()}
        rows.append(
            {"method": method, "settings": whose, **shape, "medians": medians, "all": rates}
        )
        print(rows[-1], flush=True)
    return {"rows": rows}
