"""covey's Atari curves beside published figures."""

from pathlib import Path

from harness.results import load
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Steps and scores. All but the last are single runs of Stable-Baselines3's zoo.
_PONG = {"zoo DQN": [(1.2e6, 18)], "zoo PPO": [(2.1e6, 18)], "zoo A2C": [(6.7e6, 18)]}
_BREAKOUT = {
    name: list(zip((1e6, 2e6, 5e6, 1e7), scores, strict=True))
    for name, scores in {
        "zoo DQN": (39, 185, 294, 307),
        "zoo PPO": (26, 58, 248, 393),
        "zoo A2C": (2, 3, 47, 350),
    }.items()
}
_MONTEZUMA = {"published DQN-CTS": [(8e7, 3600)]}


def draw_all(folder: Path) -> None:
    deterministic = [
        ("PongDeterministic-v4", row["covey"]["curve"])
        for row in load("speed/pong_deterministic")["rows"]
    ]
    no_frameskip = [
        ("PongNoFrameskip-v4", row["covey"]["curve"])
        for row in load("speed/pong_no_frameskip")["rows"]
    ]
    plots = {"pong": (deterministic + no_frameskip, _PONG)}
    plots["breakout"] = [("a3c", load("learning/breakout")["curve"])], _BREAKOUT
    rows = load("learning/montezuma")["rows"]
    plots["montezuma"] = [(row["method"], row["curve"][0]) for row in rows], _MONTEZUMA
    for name, (curves, published) in plots.items():
        figure = Figure(figsize=(8, 3), layout="constrained")
        _draw(figure.subplots(), curves, published)
        figure.legend(frameon=False, loc="outside right center")
        figure.savefig(folder / f"{name}-curves.png", dpi=100)


def _draw(axes: Axes, curves: list, published: dict) -> None:
    colors: dict[str, str] = {}
    for name, curve in curves:
        steps, _, scores = zip(*curve, strict=True)
        label = None if name in colors else name
        axes.plot(steps, scores, label=label, color=colors.setdefault(name, f"C{len(colors)}"))
    for marker, (name, points) in zip("os^", published.items(), strict=False):
        axes.plot(*zip(*points, strict=True), f"{marker}:", color="grey", label=name)
    axes.set(xscale="log", xlabel="steps", ylabel="score of the last 20 games", xlim=3e4)
    axes.spines[["top", "right"]].set_visible(False)
