"""Draw the README's learning curve from results/pong.json."""

import json
from pathlib import Path

from harness import RESULTS
from matplotlib.figure import Figure


def main() -> None:
    results = json.loads((RESULTS / "pong.json").read_text())
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    by_time, by_steps = figure.subplots(1, 2, sharey=True)
    for run in results["runs"]:
        steps, seconds, scores = zip(*run["curve"], strict=True)
        by_time.plot(seconds, scores)
        by_steps.plot([step / 1000 for step in steps], scores, label=f"seed {run['seed']}")
    for axes, label in ((by_time, "seconds"), (by_steps, "thousands of steps")):
        axes.axhline(18, color="grey", linestyle=":")
        axes.set(xlabel=label, xlim=0, ylim=(-21.5, 21))
        axes.spines[["top", "right"]].set_visible(False)
    by_time.set_ylabel("mean score of the last 20 games")
    figure.legend(frameon=False, loc="outside right center")
    figure.suptitle(f"A3C on PongDeterministic-v4, {results['cores']} CPU cores")
    figure.savefig(Path(__file__).parents[1] / "docs" / "pong.png", dpi=110)


if __name__ == "__main__":
    main()
