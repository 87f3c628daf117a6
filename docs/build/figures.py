"""Draws the figures of "How A3C works", with covey's own maths: python docs/build/figures.py"""

from pathlib import Path

import matplotlib
import numpy as np
import torch
from matplotlib.figure import Figure

from covey import ops
from covey.config.resolve import resolve

_FOLDER = Path(__file__).parents[1] / "images"
_BLUE, _RED, _PALE = "#0072b2", "#d55e00", "#e8f1f8"


def entropy_and_lambda(figure):
    left, right = figure.subplots(1, 2)
    chances = torch.linspace(0.001, 0.999, 200)
    policies = ops.Categorical(torch.stack([chances, 1 - chances], 1).log())
    left.plot(chances, policies.entropy(), _BLUE)
    left.set(xlabel="probability of one of two actions", title="Entropy")
    # Each column has one TD error, which comes that many steps after the first row.
    td_errors, zeros, never = torch.eye(40), torch.zeros(40, 40), torch.zeros(40, 40, dtype=bool)
    for gae_lambda in (1, 0.92, 0.6, 0):
        weights = ops.generalized_advantages(
            td_errors, zeros, zeros, never, never, 0.99, gae_lambda
        )
        right.plot(weights[0], label=f"λ = {gae_lambda}")
    right.set(xlabel="steps later", title="Weight of a TD error in the advantage")
    right.legend(frameon=False, loc=(0.68, 0.15))


def shared_weights(figure):
    axes = _canvas(figure)
    _box(axes, 0.5, 0.85, "shared memory: weights, optimiser statistics, normalisers")
    for number, x in enumerate((0.22, 0.78)):
        _box(
            axes,
            x,
            0.2,
            f"worker {number}: a private copy\n2. act for T steps\n3. take the gradient",
        )
        _arrow(axes, (x - 0.03, 0.76), (x - 0.03, 0.4), _BLUE)
        _arrow(axes, (x + 0.03, 0.4), (x + 0.03, 0.76), _RED)
        axes.text(x - 0.045, 0.57, "1. copy", ha="right", color=_BLUE)
        axes.text(x + 0.045, 0.57, "4. step, no lock", color=_RED)


def through_time(figure):
    axes, places = _canvas(figure), np.linspace(0.2, 0.9, 5)
    _box(axes, 0.03, 0.5, "saved\nstate")
    for t, x in enumerate(places):
        _box(axes, x, 0.5, f"LSTM\nstep {t}")
        axes.text(x, 0.9, "loss", ha="center", color=_RED)
        axes.text(x, 0.08, "observation", ha="center", color=_BLUE)
        _arrow(axes, (x, 0.87), (x, 0.65), _RED)
        _arrow(axes, (x, 0.17), (x, 0.35), _BLUE)
        if t == 3:
            axes.text(x - 0.0875, 0.5, "episode\nends", ha="center", va="center", fontsize=8)
            continue
        _arrow(axes, (x - 0.125, 0.45), (x - 0.05, 0.45), _BLUE)
        if t:
            _arrow(axes, (x - 0.05, 0.55), (x - 0.125, 0.55), _RED)


def what_it_sees(figure):
    config = resolve("PongDeterministic-v4", {}, {"seed": 1})
    envs, rng, stacks = config.task.make_envs(range(1), 1), np.random.default_rng(0), []
    for _ in range(1026):
        envs.step(rng.integers(6, size=1))
        stacks.append(envs.observations["obs"][0, ..., -1] / 255)
    scaled = (stacks[-1] - np.mean(stacks, 0)) / np.sqrt(np.var(stacks, 0) + 0.02**2)
    images = {"the frame before": stacks[-2], "the frame": stacks[-1], "standardised": scaled}
    for axes, (title, image) in zip(figure.subplots(1, 3), images.items(), strict=True):
        axes.imshow(image, cmap="gray")
        axes.set(title=title, xticks=[], yticks=[])


def _canvas(figure):
    axes = figure.add_subplot(xlim=(-0.03, 1.03), ylim=(0, 1))
    axes.axis("off")
    return axes


def _box(axes, x, y, text):
    style = {"boxstyle": "round,pad=0.5", "facecolor": _PALE, "edgecolor": _BLUE}
    axes.text(x, y, text, ha="center", va="center", bbox=style)


def _arrow(axes, start, end, color):
    axes.annotate("", end, start, arrowprops={"arrowstyle": "->", "color": color})


if __name__ == "__main__":
    matplotlib.rcParams.update(
        {"font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
    )
    _FOLDER.mkdir(exist_ok=True)
    for draw in (entropy_and_lambda, shared_weights, through_time, what_it_sees):
        figure = Figure(figsize=(7, 2.3), layout="constrained")
        draw(figure)
        figure.savefig(_FOLDER / f"{draw.__name__.replace('_', '-')}.png", dpi=110)
