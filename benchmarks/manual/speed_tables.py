"""The tables of the performance page, and the README's."""

import statistics
from itertools import groupby
from operator import itemgetter
from typing import Any

from harness.atari_5 import ATARI_5, PUBLISHED, estimated_median
from harness.command import VITALS
from harness.results import load

from manual.markdown import hardware, measured_with, release, steps, table

_PONG_RUN = "Steps | Seconds | Steps a second | Share of bare | Evaluation"
_NAMES = {
    "stable_baselines3": "Stable-Baselines3",
    "sbx": "SBX",
    "rltools": "RLtools",
    "two_workers": "covey, two workers",
    "one_worker_process": "covey, one worker process",
    "two_workers_uncompiled": "covey, two workers, `compile=false`",
    "sb3_a2c": "Stable-Baselines3's A2C",
    "help": "`covey --help`",
    "import_torch": "Starting Python, importing PyTorch and exiting",
    "CartPole-v1": "From that import to the first step of CartPole",
    "PongDeterministic-v4": "The same for Pong",
}


def _pong_run(run: dict[str, Any]) -> list[Any]:
    rates = run["steps_per_second"], f"{run['share_of_bare']:.0%}"
    return [_steps_taken(run), round(run["seconds"]), *rates, run["eval"]]


def _steps_taken(run: dict[str, Any]) -> str:
    return steps(run["steps"]) + ", unsolved" * _fell_short(run)


def _fell_short(run: dict[str, Any]) -> bool:
    """Then its seconds are no time to a score. A row of medians has no reason for stopping."""
    return run.get("stop_reason", "target") != "target"


def pong_deterministic() -> str:
    results = load("speed/pong_deterministic")
    rows = [[f"Seed {row['seed']}", *_pong_run(row["covey"])] for row in results["rows"]]
    rows.append(["**Median**", *_pong_run(_medians(results))])
    return table(f"Run | {_PONG_RUN}", rows) + hardware(results)


def _medians(results: dict[str, Any]) -> dict[str, Any]:
    runs = [row["covey"] for row in results["rows"]]
    columns = ("steps", "seconds", "steps_per_second", "share_of_bare", "eval")
    return {name: statistics.median(run[name] for run in runs) for name in columns}


def pong_vitals() -> str:
    results = load("speed/pong_deterministic")
    rows = []
    for row in results["rows"]:
        # The first two readings are of a network that has hardly begun.
        readings = (row["covey"]["vitals"][name][2:] for name in VITALS)
        spans = (f"{min(some):.3g} to {max(some):.3g}" for some in readings)
        rows.append([f"Seed {row['seed']}", *spans])
    return table(" | ".join(["Run", *(f"`{name}`" for name in VITALS)]), rows) + measured_with(
        results
    )


def pong_no_frameskip() -> str:
    results, lines = load("speed/pong_no_frameskip"), []
    for row in results["rows"]:
        ours, theirs = row["covey"], row["stable_baselines3"]["seconds"]
        ratio = "" if _fell_short(ours) else round(theirs / ours["seconds"])
        lines.append([f"Seed {row['seed']}", *_pong_run(ours), theirs, ratio])
    headings = f"Run | {_PONG_RUN} | Their seconds, estimated | Over covey's"
    return table(headings, lines) + _hardware_of_rows(results)


def pong_sample_factory() -> str:
    results = load("speed/pong_sample_factory")
    runs = {"covey": results["covey"], "Sample Factory": results["sample_factory"]}
    rows = [
        [name, round(run["seconds"]), steps(run["steps"]), run["score"], run.get("eval", "")]
        for name, run in runs.items()
    ]
    return table("Library | Seconds | Steps | Training score | Evaluation", rows) + hardware(
        results
    )


def pong_by_method() -> str:
    results, lines = load("learning/pong_by_method"), []
    for row in results["rows"]:
        run = row["covey"]
        facts = run["target"], _steps_taken(run), run["eval"]
        lines.append([f"`{row['method']}`", row["seed"], *facts])
    return table("Method | Seed | Target | Steps | Evaluation", lines) + measured_with(results)


def throughput() -> str:
    results = load("speed/throughput")
    rows = [
        [_NAMES[r["name"]], r["steps_per_second"], f"{r['share_of_bare']:.0%}", r["slower_by"]]
        for r in results["rows"]
    ]
    return table("Contender | Steps a second | Share of bare | Slower by", rows) + hardware(results)


def step_profile() -> str:
    results = load("costs/step_profile")
    ours, plain = results["rows"]
    rows = [[part.capitalize(), ours[part], plain[part]] for part in ours if part != "compiled"]
    return table("Part | Defaults | `compile=false`", rows) + hardware(results)


def classic_race() -> str:
    results, lines = load("speed/classic_race"), []
    for env, medians in results["medians"].items():
        for name, median in medians.items():
            runs = [row for row in results["rows"] if (row["env"], row["name"]) == (env, name)]
            taken = steps(statistics.median(run["steps"] for run in runs))
            seconds, ratio = [run["seconds"] for run in runs], round(median / medians["covey"], 1)
            lines.append([f"`{env}`", _NAMES.get(name, name), taken, seconds, median, ratio])
    headings = "Environment | Library | Median steps | Seconds | Median | Over covey's"
    return table(headings, lines) + hardware(results)


def mujoco_race() -> str:
    results, lines = load("speed/mujoco_race"), []
    their_scores = {row["env"]: row["eval"] for row in load("speed/mujoco_peer")["rows"]}
    for row in results["rows"]:
        ours, theirs = row["covey"], row["stable_baselines3"]
        times = ours["seconds"], theirs["seconds"], round(theirs["seconds"] / ours["seconds"], 1)
        lines.append([f"`{row['env']}`", ours["eval"], their_scores[row["env"]], *times])
    headings = "Environment | covey's evaluation | Their evaluation | covey's seconds"
    headings += " | Their seconds, estimated | Over covey's"
    return table(headings, lines) + _hardware_of_rows(results)


def atari_race() -> str:
    results, lines = load("speed/atari_race"), []
    for row in results["rows"]:
        ours, theirs = row["covey"], row["stable_baselines3"]
        scores = row["random"], ours["eval"], theirs["score"]
        lines.append([f"`{row['env']}`", *scores, steps(ours["steps"]), steps(theirs["steps"])])
    headings = "Game | Random play | covey | Stable-Baselines3 | covey's steps | Its steps"
    return table(headings, lines) + _hardware_of_rows(results)


def atari_5() -> str:
    results, lines = load("speed/atari_5"), []
    for row in results["rows"]:
        ours, game = row["covey"], ATARI_5[row["game"]]
        share = f"{game.percent_of_human(ours['eval']):.0f}%"
        lines.append([row["game"], round(ours["seconds"]), ours["score"], ours["eval"], share])
    lines.append(["**Estimated median**", "", "", "", f"{_atari_5_score():.0f}%"])
    headings = "Game | Seconds | Training score | Evaluation | Of a human's score"
    return table(headings, lines) + _hardware_of_rows(results)


def atari_5_peers() -> str:
    scores = sorted((PUBLISHED | {"**covey**": round(_atari_5_score())}).items(), key=itemgetter(1))
    names, figures = zip(*scores, strict=True)
    return table(" | ".join(["Atari-5", *names]), [["% of a human's score", *figures]])


def _atari_5_score() -> float:
    rows = load("speed/atari_5")["rows"]
    return estimated_median({row["game"]: row["covey"]["eval"] for row in rows})


def pong_workers() -> str:
    results, lines = load("speed/pong_workers"), []
    usual = _medians(load("speed/pong_deterministic"))["steps"]
    rows = sorted(results["rows"], key=itemgetter("workers", "seed"))
    for workers, group in groupby(rows, itemgetter("workers")):
        runs = [row["covey"] for row in group]
        ratio = round(statistics.median(run["steps"] for run in runs) / usual, 1)
        lines.append([workers, [*map(_steps_taken, runs)], ratio, [run["eval"] for run in runs]])
    headings = "Workers | Steps, for seeds 411 to 413 | Their median over two workers' | Evaluation"
    return table(headings, lines) + measured_with(results)


def _hardware_of_rows(results: dict[str, Any]) -> str:
    """Rows may have been run at different times."""
    cpus = dict.fromkeys(row["cpu"] for row in results["rows"])
    vectors = results["vectors"] if len(cpus) == 1 else None  # recorded for the last row alone
    return hardware(results | {"cpu": " and ".join(cpus), "vectors": vectors})


def breakout() -> str:
    run = load("learning/breakout")
    marks = range(1_000_000, run["steps"] + 1, 1_000_000)
    scores = [min(run["curve"], key=lambda point: abs(point[0] - at))[2] for at in marks]
    headings = " | ".join([f"Training score at {steps(marks[0])}", *map(steps, marks[1:])])
    return table(f"{headings} | Evaluation", [[*scores, run["eval"]]]) + measured_with(run)


def montezuma() -> str:
    results, lines = load("learning/montezuma"), []
    for row in sorted(results["rows"], key=itemgetter("method"), reverse=True):
        [rooms], [bonus] = row["rooms"], row["bonus"]
        facts = row["last_score"], row["eval"], round(rooms), f"{bonus:.4f}" if bonus else ""
        lines.append([f"`{row['method']}`", row["seed"], *facts])
    headings = "Method | Seed | Last training score | Evaluation | Rooms | Last bonus a step"
    return table(headings, lines) + measured_with(results)


def start_up() -> str:
    results = load("costs/start_up")
    rows = [[_NAMES[name], seconds] for name, seconds in results["medians"].items()]
    return table("Measure | Seconds", rows) + hardware(results)


def growth() -> str:
    results = load("costs/growth")
    rows = [
        [f"`{r['env']}`", steps(r["steps"]), r["envs"], r["seconds"], r["mb"]]
        for r in results["rows"]
    ]
    return table("Environment | Steps | Copies | Seconds | Peak MB", rows) + hardware(results)


def headline() -> str:
    results, races = load("speed/pong_deterministic"), load("speed/classic_race")["medians"]
    rows = [
        [f"`{env}`", f"{medians['covey']:.1f} s", f"{medians['stable_baselines3']:.0f} s"]
        for env, medians in races.items()
    ]
    no_frameskip = load("speed/pong_no_frameskip")
    theirs = statistics.median(row["stable_baselines3"]["seconds"] for row in no_frameskip["rows"])
    ours = _medians(no_frameskip)["seconds"]
    rows += [
        ["`PongDeterministic-v4`", f"{_medians(results)['seconds']:.0f} s", ""],
        ["`PongNoFrameskip-v4`", f"{ours:.0f} s", f"{theirs / 60:.0f} minutes, an estimate"],
    ]
    headings = "Time to solve | covey | Stable-Baselines3's tuned PPO"
    return f"{table(headings, rows)}\n\n*{release(results)}, on two cores of shared machines.*"


TABLES = {
    make.__name__: make
    for make in (
        *(headline, pong_deterministic, pong_vitals, pong_no_frameskip, pong_sample_factory),
        *(pong_by_method, pong_workers),
        *(atari_5, atari_5_peers),
        *(classic_race, mujoco_race, atari_race, breakout, montezuma),
        *(throughput, step_profile, start_up, growth),
    )
}
