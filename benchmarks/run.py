"""Measure covey, beside its baselines.

Run nothing else beside a part that reports seconds. The rest count steps, or inject faults.

python benchmarks/run.py speed/throughput    # writes benchmarks/results/speed/throughput.json
"""

import argparse
import json
import os
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import ablations.defaults
import ablations.mechanisms
import ablations.mutations
import ablations.trust_regions
import learning.atari
import learning.methods
import learning.projects
import learning.spaces
import speed.small_networks
from costs import clusters, memories, runs, small_networks
from faults import damage, disks, endurance, kills, stops
from gauntlet import suite
from harness.command import PONG, train
from harness.results import RESULTS, save
from harness.rows import Heat, fill_table, run_heats
from harness.trials import Trial, run_trials
from speed import method_races, pong, races

from covey.utils.system import usable_cores

_KERNELS = [
    (PONG, "a3c"),
    *product(["CartPole-v1"], ["ppo", "dqn"]),
    *product(["Pendulum-v1"], ["ppo", "sac"]),
]

PARTS: dict[str, Callable[[], dict[str, Any] | list[Trial] | list[Heat]]] = {
    f"{part.__module__.partition('.')[0]}/{part.__name__}": part
    for part in (
        *(suite.public, suite.aside, suite.special, suite.peers),
        learning.methods.methods,
        learning.spaces.spaces,
        *(learning.projects.self_play, learning.projects.teams),
        *(learning.projects.goals, learning.projects.demonstrations),
        learning.atari.pong_by_method,
        learning.atari.breakout,
        learning.atari.montezuma,
        *(ablations.defaults.defaults, ablations.defaults.pong_additions),
        ablations.mechanisms.mechanisms,
        ablations.mutations.mutations,
        ablations.trust_regions.kl_audit,
        ablations.trust_regions.gradient_variance,
        *(pong.pong_deterministic, pong.pong_no_frameskip, pong.pong_sample_factory),
        *(pong.pong_workers, pong.throughput, pong.scaling),
        races.atari_5,
        *(races.classic_race, races.mujoco_race, races.mujoco_peer, races.atari_race),
        *(method_races.dqn_race, method_races.trpo_race),
        *(
            method_races.sac_race,
            speed.small_networks.vector_race,
            speed.small_networks.update_race,
        ),
        *(small_networks.step_cost, small_networks.widths, small_networks.first_run),
        *(runs.step_profile, runs.bfloat16, runs.start_up, runs.growth, runs.waiting, runs.report),
        *(memories.cts_bonus, memories.neighbours, memories.large_replay),
        *(clusters.cluster_pong, clusters.cluster_waiting),
        *(kills.kills, stops.stops, damage.damage, disks.disks),
        *(endurance.pong_with_kills, endurance.soak, endurance.overhead),
    )
}
"""Each is named by its folder and its function, and so is its file of results."""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name}: {part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "parts", nargs="+", choices=PARTS, metavar="PART", help="any of those below"
    )
    parser.add_argument("--results", type=Path, default=RESULTS, help="where the JSON goes")
    parser.add_argument(
        "--only",
        default="",
        help="in a table of trials or a long race, redo the rows that match, as method=ppo",
    )
    parser.add_argument("--jobs", type=int, default=usable_cores(), help="trials at a time")
    arguments = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # pip has compiled the peers, but not a clone
    for env, method in _KERNELS:
        with train(env, "--method", method, "--steps", 64, "--workers", 1):
            pass  # compiles them, as only the first run after an install does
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
