"""What the actor-critic methods learn on their default settings."""

from typing import Any

from harness.trials import Trial
from tasks import ACTIONS, OBSERVATIONS, ReadOff, Recall

PLANNERS = ("a3c-repeat", "a3c-sequence")
ACTOR_CRITICS = ("a3c", "a2c", "ppo", "impala", "a3c-lstm", *PLANNERS)


def lander_and_lake() -> list[Trial]:
    """ppo on LunarLander and FrozenLake, for the default budget."""
    plans = {
        "LunarLander-v3": {},
        "FrozenLake-v1": {"episodes": 1000},  # twenty would not tell 60% from 75%
    }
    return [Trial({"env": env}, env, {}, **plan) for env, plan in plans.items()]


def spaces() -> list[Trial]:
    """Steps until each method reads the right action off each kind of space."""
    kinds = [{"sees": kind} for kind in OBSERVATIONS]
    kinds += [{"does": kind} for kind in ACTIONS if kind != "discrete"] + [{"masked": True}]

    def options(method: str, kind: dict[str, Any]) -> dict[str, Any]:
        is_continuous = kind.get("does") in ("box", "nested")
        if method == "ppo":
            steps = 49_152  # whole rollouts within 50k
        elif is_continuous and method not in PLANNERS:
            steps = 100_000
        else:
            steps = 200_000
        # Sampling keeps a continuous action's training score low, so there it cannot stop the run.
        target = {} if is_continuous else {"target_score": 0.9}
        return {"method": method, "env_args": kind, "steps": steps} | target

    return [
        Trial({"method": method, **kind}, ReadOff, options(method, kind))
        for method in ACTOR_CRITICS
        for kind in kinds
    ]


def memory() -> list[Trial]:
    """A cue that must be named ten steps later. Chance is 0.5."""
    variants = {
        "a3c": {"method": "a3c", "settings": {"memory_traces": False}},
        "a3c-lstm": {"method": "a3c-lstm"},
        "ppo, recurrent": {"method": "ppo", "settings": {"recurrent": True}},
    }
    return [
        Trial(
            {"variant": name},
            Recall,
            options | {"steps": 100_000},
            episodes=200,
        )
        for name, options in variants.items()
    ]
