"""What a cluster costs, and the calculation of where it saturates."""

from typing import Any

from costs.clusters import STEPS_PER_ROLLOUT
from harness.results import load

from manual.markdown import hardware, steps, table

_MODES = {"a3c": "server", "a2c": "lockstep", "impala": "central"}
_NORMALISER_KB = 3 * 42 * 40 * 2 * 8 / 1000  # under lockstep, each worker gets every worker's


def cluster_waiting() -> str:
    results = load("costs/cluster_waiting")
    row = [*results["steps_per_second"].values(), results["ratio"]]
    return table("Steps a second with one worker | With 16 | Ratio", [row]) + hardware(results)


def cluster_pong() -> str:
    results, lines = load("costs/cluster_pong"), []
    for row in results["rows"]:
        mode = f"`{_MODES[row['method']]}` (`{row['method']}`)"
        times = [row[f"{part}_ms"] for part in ("worker", "gateway", "supervisor", "learner")]
        costs = [f"{time:.1f} ms" if time else "" for time in times]
        costs += [f"{row[way]:,.0f} kB" for way in ("up_kb", "down_kb")]
        lines.append([mode, row["on_ray"], row["without_ray"], f"{row['share']:.0%}", *costs])
    rates = "Mode | Steps a second | Without Ray | Share"
    headings = f"{rates} | Worker | Relay | Supervisor | Learner | Sent up | Sent down"
    return table(headings, lines) + hardware(results)


def cluster_saturation() -> str:
    rows = {f"`{_MODES[row['method']]}`": row for row in load("costs/cluster_pong")["rows"]}
    rows["`central`, if a GPU made learning free"] = rows["`central`"] | {"learner_ms": 0}
    lines = []
    for mode, row in rows.items():
        waits = mode == "`lockstep`"
        most = row["worker_ms"] / max(row["gateway_ms"], row["learner_ms"])
        limits = [_limit(row, workers, waits) for workers in (100, 1000, 10_000)]
        lines.append([mode, "At most " * waits + f"{most:.0f}", *limits])
    return table("Mode | Pong's workers at saturation | 100 workers | 1,000 | 10,000", lines)


def _limit(row: dict[str, Any], workers: int, waits: bool) -> str:
    kb = row["up_kb"] + row["down_kb"]
    relay_ms = row["gateway_ms"] * (kb + _NORMALISER_KB * (workers - 2) * waits) / kb
    driver_ms = workers * max(relay_ms, row["supervisor_ms"], row["learner_ms"])
    round_ms = (sum if waits else max)([row["worker_ms"], driver_ms])
    rate = 1000 * STEPS_PER_ROLLOUT * workers / round_ms
    return f"{steps(rate)}; {float(f'{driver_ms / STEPS_PER_ROLLOUT:.2g}'):,g} ms"


TABLES = {make.__name__: make for make in (cluster_waiting, cluster_pong, cluster_saturation)}
