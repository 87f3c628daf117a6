"""The methods side by side. One that has not been measured has no row."""

import statistics
from typing import Any

from harness.results import load

from covey.methods.registry import find_method
from manual.markdown import hardware, table

_ACTIONS = {"any": "Either", "discrete": "Discrete", "continuous": "Continuous"}
_DESIGNED_FOR = {
    "a3c": "Workers that never wait. The default on Atari",
    "a3c-lstm": "Tasks that need memory",
    "a3c-repeat": "Actions that stay right for many steps",
    "a3c-sequence": "Plans of several actions (experimental)",
    "a2c": "`a3c`'s update, repeatable bit for bit",
    "ppo": "Several passes over a rollout. The default outside Atari",
    "impala": "Actors that run ahead of one learner",
    "q": "Action values with no replay",
    "sarsa": "Values that count the cost of exploring",
    "nstep-q": "Passing a reward back many steps at once",
    "dueling": "Many actions that do much the same",
    "dqn": "Reusing steps, with discrete actions",
    "dqn-per": "Replaying large TD errors more often",
    "pgq": "Reusing steps in `a3c`",
    "nec": "Acting on a single success",
    "dqn-cts": "Rewards too rare to find by chance",
    "a3c-cts": "The same, with no replay",
    "a3c-lstm-cts": "The same, with memory",
    "trpo": "A bound on each change of policy",
    "qprop": "Less variance in `trpo`'s gradient",
    "sac": "Reusing steps, with continuous actions",
    "cem": "Small policies, judged by whole episodes",
    "unreal": "Learning from images while rewards are rare",
    "feudal": "Goals over long horizons",
}
"""A method that is not here is described by its docstring."""


def catch() -> str:
    results = load("learning/catch")
    headings = "`--method` | Designed for | Actions | `--sync` | Steps | Seconds | Score"
    return table(headings, map(_line, results["rows"])) + hardware(results)


def _line(row: dict[str, Any]) -> tuple[str, ...]:
    method = find_method(row["method"])
    modes = [mode for mode in method.sync_modes if mode != "server" or "bonus" not in method.fixed]
    steps, seconds, score = (statistics.median(row[key]) for key in ("steps", "seconds", "eval"))
    return (
        f"`{method.name}`",
        _DESIGNED_FOR.get(method.name, method.summary),
        _ACTIONS[method.method_class.action_kind],
        ", ".join(modes),
        f"{steps / 1000:.1f}k",
        f"{seconds:.1f}",
        f"{score:.2f}",
    )


TABLES = {"catch": catch}
