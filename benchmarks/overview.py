"""All the methods on one task."""

import statistics
from functools import partial
from typing import Any

from harness import load
from manual.markdown import hardware, table
from tasks import Catch
from trials import SEEDS, Trial

from covey.config.resolve import resolve
from covey.errors import InputError
from covey.methods.registry import METHODS
from covey.runtime.sync import AsynchronousSync

_WHEN = {
    "a3c": "Pictures, on a few cores. The default on Atari",
    "a3c-lstm": "The task needs memory",
    "a3c-repeat": "The same action is right for many steps",
    "a3c-sequence": "Studying plans of several actions",
    "a2c": "You want `a3c` to repeat bit for bit",
    "ppo": "In doubt. The default outside Atari",
    "impala": "The environment waits, or a GPU learns",
    "q": "Studying it",
    "sarsa": "Exploring is dangerous",
    "nstep-q": "You want values, and steps are cheap",
    "dueling": "Many actions do much the same",
    "dqn": "Steps are costly, and actions discrete",
    "dqn-per": "Few steps carry the reward",
    "pgq": "You want `a3c` to reuse its steps",
    "nec": "You have very few steps",
    "dqn-cts": "Rewards are too rare to stumble on",
    "a3c-cts": "The same, and steps are cheap",
    "a3c-lstm-cts": "The same, and the task needs memory",
    "trpo": "You want steady progress with no rate to tune",
    "qprop": "You want `trpo` with fewer steps",
    "sac": "Steps are costly, and actions continuous",
    "cem": "The policy is tiny, and only whole episodes can be judged",
    "unreal": "Pictures are rich and rewards rare",
    "feudal": "Studying goals over long horizons",
}


def overview() -> list[Trial]:
    """Steps and seconds on one core until each method catches 20 balls running, 100k at most."""
    options = {"workers": 1, "steps": 100_000, "target_score": 1}
    plan = {"seeds": SEEDS[:1], "episodes": 100, "is_timed": True}
    return [
        Trial(
            {"method": name},
            partial(Catch, dial=not _takes(name, dial=False)),
            {"method": name} | options,
            **plan,
        )
        for name in METHODS
    ]


def overview_table() -> str:
    results = load("overview")
    headings = "`--method` | Choose it when | Actions | `--sync` | Steps | Seconds | Score"
    return table(headings, map(_line, results["rows"])) + hardware(results)


def _line(row: dict[str, Any]) -> tuple[str, ...]:
    name, entry = row["method"], METHODS[row["method"]]
    kinds = [
        kind for kind, dial in (("Discrete", False), ("Continuous", True)) if _takes(name, dial)
    ]
    steps, seconds, score = (statistics.median(row[key]) for key in ("steps", "seconds", "eval"))
    return (
        f"`{name}`",
        _WHEN[name],
        kinds[0] if len(kinds) == 1 else "Either",
        ", ".join(each for each in entry.modes if each != "server" or "bonus" not in entry.fixed),
        f"{steps / 1000:.1f}k",
        f"{seconds:.1f}",
        f"{score:.2f}",
    )


def _takes(name: str, dial: bool) -> bool:
    """Found by asking the method, so that the table cannot drift from the code."""
    try:
        config = resolve(Catch, {"dial": dial}, {"method": name, "workers": 1})
        config.job().build_method(AsynchronousSync())
    except InputError:
        return False
    return True
