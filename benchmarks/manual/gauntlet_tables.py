"""The tables on covey's defaults."""

import statistics
from collections import defaultdict
from typing import Any

from gauntlet.suite import BY_NAME
from harness.results import RESULTS, load

from manual.markdown import hardware, steps, table

_GOOD = 0.85


def _by_task(part: str) -> dict[str, list[dict[str, Any]]]:
    runs = defaultdict(list)
    for row in load(f"gauntlet/{part}")["rows"]:
        runs[row["task"]].append(row)
    return runs


def _shares(name: str, runs: list[dict[str, Any]]) -> list[float]:
    return [BY_NAME[name].share(run["eval"]) for run in runs]


def _runs(part: str) -> str:
    lines = [
        [
            *(name, BY_NAME[name].reference, f"`{runs[0]['method']}`"),
            [run["eval"] for run in runs],
            f"{statistics.median(_shares(name, runs)):.2f}",
            [steps(run["steps"]) for run in runs],
            [round(run["seconds"]) for run in runs],
        ]
        for name, runs in _by_task(part).items()
    ]
    headings = "Task | Reference | Method | Evaluation, each seed | Share | Steps | Seconds"
    return table(headings, lines) + hardware(load(f"gauntlet/{part}"))


def _totals(label: str, shares: list[list[float]], seconds: list[float]) -> list[Any]:
    medians = list(map(statistics.median, shares))
    seeds = " or ".join(map(str, sorted(set(map(len, shares)))))
    return [
        *(label, seeds, f"{statistics.fmean(medians):.2f}"),
        f"{statistics.fmean(map(min, shares)):.2f}",
        f"{sum(share >= _GOOD for share in medians)} of {len(medians)}",
        f"{statistics.median(seconds):.0f} s, {max(seconds):.0f} s",
    ]


def gauntlet() -> str:
    """A row for each part that has been run."""
    lines = []
    for part, label in (("public", "covey"), ("aside", "covey, on tasks kept aside")):
        if (RESULTS / "gauntlet" / f"{part}.json").exists():
            tasks = _by_task(part)
            seconds = [statistics.median(run["seconds"] for run in runs) for runs in tasks.values()]
            lines.append(_totals(label, [_shares(*pair) for pair in tasks.items()], seconds))
    for peer in ("ppo", "sac") * (RESULTS / "gauntlet" / "peers.json").exists():
        rows = [row for row in load("gauntlet/peers")["rows"] if peer in row]
        if not rows:
            continue
        shares = [_shares(row["task"], [row[peer]]) for row in rows]
        label = f"Stable-Baselines3's {peer.upper()}" + ", where it applies" * (peer == "sac")
        lines.insert(len(lines) - 1, _totals(label, shares, [row["seconds"] for row in rows]))
    headings = "No tuning | Seeds | Mean share | Of the worst seeds | Tasks at 0.85 or more"
    return table(f"{headings} | Median and longest time", lines)


def peers() -> str:
    results, ours = load("gauntlet/peers"), _by_task("public")
    lines = [
        [
            *(row["task"], round(row["seconds"])),
            statistics.median(run["eval"] for run in ours[row["task"]]),
            *(row[peer]["eval"] if peer in row else "" for peer in ("ppo", "sac")),
        ]
        for row in results["rows"]
    ]
    return table("Task | Seconds | covey's median | PPO | SAC", lines) + hardware(results)


TABLES = {"gauntlet": gauntlet, "gauntlet/peers": peers} | {
    f"gauntlet/{part}": lambda part=part: _runs(part) for part in ("public", "aside", "special")
}
