import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import gymnasium as gym
import numpy as np
import pytest
import tomli_w
from PIL import Image
from playwright.sync_api import sync_playwright
from support.commands import in_process, read_episodes, read_metrics

import covey
from covey.storage.folder import RunFolder
from covey.tools.report.curves import Curve, band_of, mean_and_margin, on_one_grid
from covey.tools.report.groups import group_runs
from covey.tools.report.records import find_runs, read_run

MARKUP = """<img src=x onerror="alert('x')">$a_{$ &amp; {{ 7*7 }} \N{SNOWMAN}"""


def write_run(path, returns, env="Task-v0", **settings):
    """An episode every 10 steps and 2 seconds."""
    path = Path(path)
    path.mkdir(parents=True)
    (path / "config.toml").write_text(tomli_w.dumps({"env": env, "method": "ppo", **settings}))
    rows = [f"{10 * n},{2 * n},0,{n % 2},{score},10,0\n" for n, score in enumerate(returns, 1)]
    (path / "episodes.csv").write_text(
        "step,seconds,worker,env,return,length,truncated\n" + "".join(rows)
    )
    losses = [{"step": n, "seconds": n / 5, "value_loss": 1 / n, "entropy": 0.5} for n in (10, 20)]
    (path / "metrics.jsonl").write_text("".join(json.dumps(loss) + "\n" for loss in losses))
    return path


def table_of(*arguments, **where):
    in_process("report", *arguments, "--csv", "curves.csv")
    with Path("curves.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    where = {"quantity": "score", "against": "steps"} | where
    return [row for row in rows if all(row[k].startswith(v) for k, v in where.items())]


@pytest.mark.parametrize(("count", "t"), [(2, 12.7062), (3, 4.3027), (5, 2.7764), (101, 1.9840)])
def test_the_interval_is_students(count, t):
    samples = np.arange(count, dtype=float)
    assert mean_and_margin(samples)[1] == pytest.approx(t * samples.std(ddof=1) / count**0.5, 1e-4)


def test_seeds_are_grouped_as_far_as_the_shortest_goes():
    for seed, episodes in ((1, 30), (2, 40), (3, 50)):
        write_run(f"runs/slow/seed-{seed}", [seed] * episodes, seed=seed, lr=0.1)
    write_run("runs/fast", range(30), seed=1, lr=0.2)
    *_, last = table_of("runs", "runs/fast", group="ppo lr=0.1")
    numbers = [float(last[name]) for name in ("at", "mean", "low", "high", "runs")]
    assert numbers == [300, 2, 1, 3, 3]  # the interval, 2 +/- 2.48, is cut to the runs' range
    *_, last = table_of("runs", "runs/fast", group="ppo lr=0.2", against="seconds")
    assert [last[name] for name in ("at", "mean", "low", "runs")] == ["60.0", "19.5", "", "1"]
    assert not Path("report.html").exists()


@pytest.mark.parametrize(
    "other",
    [
        {"settings": {"gae_lambda": 0.5}},
        {"steps": 32},
        {"env": lambda: gym.make("CartPole-v1", max_episode_steps=9)},
    ],
)
def test_only_runs_that_differ_in_nothing_but_the_seed_are_averaged(other):
    usual = {"env": lambda: gym.make("CartPole-v1"), "steps": 16, "quiet": True}
    for seed, changes in enumerate([{}, {}, other]):
        covey.train(**usual | changes, seed=seed, out=f"runs/{seed}")
    groups = group_runs([read_run(folder, print) for folder in find_runs([Path("runs")])], {})
    assert [len(group.runs) for group in groups] == [2, 1]
    assert groups[0].label != groups[1].label


def test_the_mean_and_its_band_lie_among_the_runs_as_they_are_drawn():
    curves = [Curve(np.array([n, 100.0 + n]), np.array([10.0 + n, n])) for n in range(20)]
    at, mean, low, high = band_of(drawn := on_one_grid(curves))
    lines = np.array([np.interp(at, *line) for line in drawn])
    assert mean == pytest.approx(20.45 - at / 10)
    assert (lines.min(0) < low).all()
    assert high - mean == pytest.approx(2.093 * 1.1 * np.arange(20).std(ddof=1) / 20**0.5, 1e-3)
    for seed in (1, 2):
        write_run(f"runs/{seed}", range(seed, 9), seed=seed)
    in_process("report", "runs", "--out", "figure.svg")
    assert "95% interval" in Path("figure.svg").read_text()


def test_the_score_has_a_point_for_each_episode_of_a_scored_environment():
    settings = {"envs_per_worker": 2, "epsilon_end": [0.5, 0.1]}
    run = covey.train("CartPole-v1", method="q", steps=1000, seed=1, settings=settings, quiet=True)
    scored = [int(row["step"]) for row in read_episodes(run.path) if row["env"] == "0"]
    score = read_run(RunFolder(run.path), print).score
    assert (score.steps.tolist(), score.values[-1]) == (scored, pytest.approx(run.summary["score"]))
    (run.path / "origin.json").unlink()  # as in a run of format 1
    logged = [row["step"] for row in read_metrics(run.path) if row["score"] is not None]
    assert read_run(RunFolder(run.path), print).score.steps.tolist() == logged


def test_every_evaluation_is_shown_though_the_metrics_hold_one():
    run = write_run("run", [1, 2])
    (run / "metrics.jsonl").write_text(
        '{"step": 20, "seconds": 4, "episodes": 2, "eval_score": 7}\n'
    )
    (run / "evaluations.csv").write_text("step,mean,std\n5,4,0\n10,5,0\n15,6,0\n20,7,0\n")
    assert [float(row["mean"]) for row in table_of(run, quantity="eval_score")] == [4, 5, 6, 7]


def test_the_default_name_replaces_only_an_earlier_report():
    write_run("run", [1])
    Path("report.html").write_text("mine")
    for _ in range(2):
        in_process("report", "run")
    assert Path("report.html").read_text() == "mine"
    assert sorted(map(str, Path().glob("*.html"))) == ["report-2.html", "report.html"]


def test_each_environment_gets_a_curve_on_request():
    write_run("run", [1, 5] * 4)
    assert not table_of("run", quantity="score of")
    rows = table_of("run", "--per-env", quantity="score of")
    assert {(row["group"], row["mean"]) for row in rows} == {
        ("environment 0", "5.0"),
        ("environment 1", "1.0"),
    }


@pytest.mark.parametrize(
    "method", ["a3c", "q"]
)  # q scores only the environments that explore least
def test_the_curve_ends_at_the_runs_own_score(method):
    run = covey.train("CartPole-v1", method=method, steps=3000, seed=1, quiet=True)
    rows = table_of(run.path)
    assert float(rows[-1]["mean"]) == pytest.approx(run.summary["score"])
    assert len(rows) > len(read_metrics(run.path))


def test_a_live_run_and_torn_lines_are_read():
    tables = []
    covey.train(
        "CartPole-v1",
        steps=1024,
        out="live",
        callback=lambda _: tables.append(table_of("live")),
        quiet=True,
    )
    assert tables[0]
    run = write_run("cut", [1, 2, 3])
    whole = table_of(run)
    for name, torn in (("episodes.csv", "40,8,0,0,99"), ("metrics.jsonl", '{"step": 4')):
        with (run / name).open("a") as file:
            file.write(torn)
    assert table_of(run) == whole
    write_run("new", [])
    in_process("report", "new", "--per-env")
    assert "No episode has ended yet" in Path("report.html").read_text()


def test_it_imports_neither_pytorch_nor_the_users_code():
    Path("trap.py").write_text("open('sprung', 'w')")
    write_run("run", [1], env="trap.py:Env", method="trap.py:Method")
    script = "import sys; sys.modules.update(torch=None); from covey.cli import main; main()"
    subprocess.run([sys.executable, "-c", script, "report", "run"], check=True)
    assert Path("report.html").exists()
    assert not Path("sprung").exists()


def test_figures_and_tables_keep_names_as_text():
    write_run("a", [1, 2], env="=HYPERLINK(1)", method=MARKUP + "\x07")
    in_process("report", "a", "--out", "figure.svg")
    assert "onerror" in "".join(ElementTree.parse("figure.svg").getroot().itertext())
    in_process("report", "a", "--out", "figure.pdf")
    pdf = Path("figure.pdf").read_bytes()
    assert pdf.startswith(b"%PDF")
    assert b"/Type3" not in pdf
    assert table_of("a")[0]["env"] == "'=HYPERLINK(1)"


def test_refusals_name_the_cure():
    write_run("run", [1])
    Path("empty").mkdir()
    for arguments, message in [
        (["empty"], "no run at or inside empty"),
        (["run", "--out", "a.docx"], ".html or .pdf or .png or .svg"),
        (["run", "--csv", "run/episodes.csv"], "is part of a run"),
    ]:
        with pytest.raises(covey.InputError, match=message):
            in_process("report", *arguments)


@pytest.mark.slow
def test_the_page_in_a_browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not (chromium or os.environ.get("CI")):
        pytest.skip("needs chromium on the PATH")
    for seed in (1, 2):
        write_run(f"runs/{MARKUP} {seed}", range(seed, 40), seed=seed, lr=0.1, note=MARKUP)
    write_run(
        "runs/plain", range(40), seed=1, lr=0.2, note="</td></table><script>alert(1)</script>"
    )
    in_process("report", "runs", "--per-env")
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=chromium, args=offline).new_page()
        events = []
        for kind in ("request", "dialog", "pageerror", "console"):
            page.on(kind, lambda event: events.append(event))
        page.goto(Path("report.html").absolute().as_uri())
        assert len(events) == 1  # the page itself
        assert page.locator("img, script").count() == 0
        assert f"runs/{MARKUP} 2" in page.locator("table.runs td").all_inner_texts()
        assert set(page.locator("table.different tr > th:first-child").all_inner_texts()) == {
            *("Setting", "seed", "lr", "note")
        }
        captions = page.locator("figcaption").all_inner_texts()
        assert {"score, against steps", "score, against seconds", "value_loss", "entropy"} < {
            *captions
        }
        for width in (1200, 380):
            page.set_viewport_size({"width": width, "height": 800})
            assert all(chart.bounding_box()["height"] > 150 for chart in page.locator("svg").all())
            assert page.evaluate("document.documentElement.scrollWidth") == width


def texts_of(svg):
    return [text.text for text in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_a_figure_shows_the_evaluation_or_the_metric_that_is_asked_for():
    for name in ("one", "two"):
        (write_run(name, [1, 2]) / "metrics.jsonl").write_text(
            '{"step": 20, "seconds": 4, "eval_score": 7, "kl": 0.5}\n'
        )
    assert "evaluation score" in texts_of(covey.report(["one", "two"], "figure.svg"))
    words = {"title": MARKUP, "xlabel": "Frames", "ylabel": "KL"}
    covey.report(["one", "two"], "figure.svg", labels=["Ours", "Theirs"], metric="kl", **words)
    assert {"Ours", "Theirs", "Frames", "KL", "0.50"} <= set(texts_of("figure.svg"))
    in_process("report", "one", "--out", "figure.png", "--size", "3x2", "--against", "steps")
    assert Image.open("figure.png").size == (900, 600)


def test_a_method_keeps_its_colour():
    def colors(*runs):
        groups = group_runs([read_run(RunFolder(run), print) for run in runs], {})
        return [group.pen[0] for group in groups]

    ppo, cem, other = (write_run(name, [1], method=name) for name in ("ppo", "cem", "x.py:Mine"))
    elsewhere, variant = write_run("a", [1], "Other-v0", method="cem"), write_run("b", [1], lr=1)
    together = colors(ppo, variant, cem, other, elsewhere)
    assert len(set(together)) == 4
    assert colors(cem) + colors(ppo) == [together[2], together[0]]
    assert together[4] == together[2]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--metric entropi", "Did you mean 'entropy'"),
        ("--label a --label b", "one --label for each RUN"),
        ("--size 3x2", "--size is for a figure"),
        ("--size 300x200 --out a.png", "at most 30"),
    ],
)
def test_a_figure_that_cannot_be_drawn_is_refused(flags, words):
    with pytest.raises(covey.InputError, match=words):
        in_process("report", write_run("run", [1]), *flags.split())
