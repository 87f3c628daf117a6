"""The tables on dense networks and vector environments."""

from harness.results import load

from manual.markdown import hardware, steps, table

_PEERS = ("stable_baselines3", "sbx", "rltools")


def vector_race() -> str:
    results = load("speed/vector_race")
    rates = [
        [row["cores"], row["whole"], row["steady"], theirs, round(row["steady"] / theirs, 1)]
        for row in results["rows"]
        for theirs in [row["stable_baselines3"]]
    ]
    runs = [
        [run["seed"], steps(run["steps"]), run["seconds"], run["eval"]] for run in results["runs"]
    ]
    headings = "Cores | Steps a second, whole command | Once started | Stable-Baselines3 | Ratio"
    to_475 = table("Seed | Steps to 475 | Seconds, whole command | Evaluation", runs)
    return f"{table(headings, rates)}\n\n{to_475}{hardware(results)}"


def update_race() -> str:
    results, lines = load("speed/update_race"), []
    for row in results["rows"]:
        ours, theirs = row["medians"]["covey"], map(row["medians"].get, _PEERS)
        peers = [f"{rate:,.0f} ({ours / rate:.1f})" if rate else "" for rate in theirs]
        shape = f"{row['width']}x{row['width']}, {row['batch']}"
        pace = f"{row['updates']} every {row['envs'] * row['rollout']}"
        lines.append(
            [
                f"`{row['method']}`",
                row["settings"].replace("theirs", "Theirs"),
                shape,
                pace,
                round(ours),
                *peers,
            ]
        )
    headings = "Method | Settings | Network and batch | Updates and steps | covey"
    return table(f"{headings} | Stable-Baselines3 | SBX | RLtools", lines) + hardware(results)


def step_cost() -> str:
    results, lines = load("costs/step_cost"), []
    for row in results["rows"]:
        name = ("A vector of {:,}" if row["is_vector"] else "{} single").format(row["envs"])
        costs = [row[part] for part in ("environment", "acting", "learning", "own")]
        share = f"{row['arithmetic'] / row['own'] / row['cores']:.0%}"
        lines.append([name, row["cores"], *costs, round(row["gflops"]), share])
    headings = "Environments | Cores | Their step | Acting | Learning | covey's own"
    return table(f"{headings} | A core's GFLOPS | Arithmetic", lines) + hardware(results)


def widths() -> str:
    results = load("costs/widths")
    rows = [[row["envs"], row["microseconds"], row["mb"]] for row in results["rows"]]
    return table("Environments | Microseconds a step | Peak MB", rows) + hardware(results)


def first_run() -> str:
    results = load("costs/first_run")
    rows = [[f"`{row['method']}` on `{row['env']}`", row["seconds"]] for row in results["rows"]]
    return table("First run | Seconds spent compiling", rows) + hardware(results)


TABLES = {make.__name__: make for make in (vector_race, update_race, step_cost, widths, first_run)}
