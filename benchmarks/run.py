"""Measure covey on its default settings, beside its baselines.

Run nothing else beside a part that reports seconds. The rest count steps, or inject faults.

python benchmarks/run.py speed pong     # writes benchmarks/results/speed.json and pong.json
"""

import argparse
import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ablations import ablations
from clusters import cluster_pong, cluster_waiting
from faults.damage import damage
from faults.disks import disks
from faults.endurance import overhead, pong_with_kills, soak
from faults.kills import kills
from faults.stops import stops
from harness import PONG, RESULTS, save, train
from learning import classic, harder, memory, spaces
from other_learning import other_ablations, others, to_pendulum_score
from other_speeds import sac_same_network, sac_speed, trpo_speed
from overheads import growth, report_speed, start_up, step_costs, waiting
from overview import overview
from pong import harder_pong, pong, pong_family, pong_sample_factory, scaling, speed
from races import atari_race, breakout, classic_race, mujoco_peer, mujoco_race
from rows import Heat, fill_table, run_heats
from trials import Trial, run_trials
from trust_regions import gradient_variance, kl_audit
from value_atari import dqn_pong, dqn_speed, montezuma, slower_pong
from value_costs import cts_cost, neighbours, replay_scale
from value_learning import exploration, value_ablations, values

from covey.utils.system import usable_cores

PARTS: dict[str, Callable[[], dict[str, Any] | list[Trial] | list[Heat]]] = {
    part.__name__: part
    for part in (
        *(pong, harder_pong, pong_sample_factory, pong_family, speed, waiting, scaling),
        *(classic_race, mujoco_race, mujoco_peer, atari_race, breakout),
        *(step_costs, start_up, report_speed, growth),
        *(classic, harder, spaces, memory, ablations),
        *(values, exploration, value_ablations, dqn_pong, slower_pong, montezuma),
        *(dqn_speed, cts_cost, neighbours, replay_scale),
        *(others, to_pendulum_score, other_ablations, kl_audit, gradient_variance),
        *(trpo_speed, sac_speed, sac_same_network, overview),
        *(cluster_pong, cluster_waiting),
        *(kills, stops, damage, disks, pong_with_kills, soak, overhead),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name}: {part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--results", type=Path, default=RESULTS, help="where the JSON goes")
    parser.add_argument(
        "--only",
        default="",
        help="in a table of trials or a long race, redo the rows that match, as method=ppo",
    )
    parser.add_argument("--jobs", type=int, default=usable_cores(), help="trials at a time")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # pip has compiled the peers, but not a clone
    with train(PONG, "--steps", 1, "--workers", 1):
        pass  # compiles the kernels, as only the first run after an install does
    for name in arguments.parts:
        file, results = arguments.results / f"{name}.json", PARTS[name]()
        if isinstance(results, dict):
            save(name, results, arguments.results)
            print(file.read_text(), flush=True)
            continue
        earlier = json.loads(file.read_text())["rows"] if arguments.only and file.exists() else []
        is_timed = isinstance(results[0], Heat)
        run = run_heats if is_timed else partial(run_trials, jobs=arguments.jobs)
        for rows in fill_table(results, arguments.only, earlier, run):
            save(name, {"rows": rows}, arguments.results)


if __name__ == "__main__":
    main()
