"""dqn, trpo and sac beside their peers, and what the machinery costs."""

from harness.results import load

from manual.markdown import hardware, table


def method_races() -> str:
    dqn_peer, dqn, dqn_as_theirs = load("speed/dqn_race")["rows"]
    trpo_peer, trpo, trpo_on_two = load("speed/trpo_race")["rows"]
    dqn_rate = dqn_peer["steps_per_second"]
    trpo_rate = round(trpo_peer["steps"] / trpo_peer["seconds"])
    rates = [
        ("dqn_race", "Steps a second on Pong, each replaying 8 steps for one", dqn, dqn_rate),
        ("dqn_race", "The same, with their network and frames", dqn_as_theirs, dqn_rate),
        ("trpo_race", "Steps a second on `HalfCheetah-v5`", trpo, trpo_rate),
        ("trpo_race", "The same, with two workers", trpo_on_two, trpo_rate),
    ]
    rows = [
        [f"`speed/{part}`", measure, ours["steps_per_second"], theirs, round(ours["over_sb3"], 1)]
        for part, measure, ours, theirs in rates
    ]
    ours, theirs = map((race := load("speed/sac_race"))["median_seconds"].get, ("covey", "sb3"))
    measure = "Seconds until Pendulum scores -250"
    rows.append(["`speed/sac_race`", measure, ours, theirs, round(theirs / ours, 1)])
    return table("Part | Measure | covey | Theirs | Ratio", rows) + hardware(race)


def bfloat16() -> str:
    rows = (results := load("costs/bfloat16"))["rows"]
    lines = [[row["network"], row["float32"], row["bfloat16"]] for row in rows]
    return table("Network | Defaults | `bfloat16=true`", lines) + hardware(results)


def cts_bonus() -> str:
    results = load("costs/cts_bonus")
    rows = [
        [f"`{row['game']}`", row["frames_at_once"], row["us"], row["emulator_us"]]
        for row in results["rows"]
    ]
    headings = "Game | Frames in a rollout | The bonus | A step of Pong's emulator"
    return table(headings, rows) + hardware(results)


def large_replay() -> str:
    results = load("costs/large_replay")
    rows = [
        [row["frames"], f"{row['over_frames'] - 1:.1%}", row["draw_us"] / 1000]
        for row in results["rows"]
    ]
    pause = max(results["checkpoint"]["longest_pauses_s"])
    headings = "Frames | Memory over the frames' own bytes | Milliseconds to sample 256"
    note = f"\n\nIts checkpoints paused training for at most {pause} s."
    return table(headings, rows) + note + hardware(results)


def neighbours() -> str:
    results = load("costs/neighbours")
    rows = [
        [
            [row["entries"], row["key_size"], row["neighbors"]],
            *(round(row[f"{way}_us"] / 1000, 1) for way in ("faiss", "topk", "covey")),
        ]
        for row in results["rows"]
        if row["queries"] == 64
    ]
    headings = "Entries, key size and neighbours | faiss | A product and `topk` | covey"
    return table(headings, rows) + hardware(results)


def waiting() -> str:
    run = load("costs/waiting")
    steady = f"{run['steady_rate']} ({run['steady_share']:.0%})"
    whole = f"{run['steps_per_second']} ({run['whole_command_share']:.0%})"
    headings = "Steps a second that the sleeping allows | Once started | Over the whole command"
    return table(headings, [[run["allowed"], steady, whole]]) + hardware(run)


TABLES = {
    make.__name__: make
    for make in (method_races, bfloat16, cts_bonus, large_replay, neighbours, waiting)
}
